"""What only a real process can show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tareas.cli.app import MODULES
from tests.support.site import BIN


def list_into(site, stdout, *flags):
    command = [BIN / "tareas", "list", *flags]
    return subprocess.run(command, env=site.env, stdout=stdout, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_a_closed_pipe_ends_it_quietly(sqlite_site, flags):
    sqlite_site.create()
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        done = list_into(sqlite_site, pipe, *flags)
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Needs Linux's /dev/full.")
def test_a_full_disk_is_one_line(sqlite_site):
    with Path("/dev/full").open("w") as full:
        done = list_into(sqlite_site, full, "--json")
    assert (done.returncode, done.stderr) == (1, "Cannot go on: No space left on device.\n")


def test_an_undecodable_argument_is_one_line(sqlite_site):
    done = sqlite_site.cli("show", os.fsdecode(b"caf\xe9"))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "UTF-8" in done.stderr


def test_text_that_the_locale_lacks_is_spelled_out(sqlite_site):
    sqlite_site.create("監視")
    done = sqlite_site.cli("show", "task", env={"PYTHONIOENCODING": "ascii"})
    assert r"| \u76e3\u8996" in done.stdout


def test_list_loads_no_heavy_library(sqlite_site):
    sqlite_site.create()
    command = [sys.executable, "-X", "importtime", "-m", "tareas", "list"]
    done = subprocess.run(command, env=sqlite_site.env, capture_output=True, text=True, check=True)
    loaded = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "sqlalchemy" in loaded
    heavy = "alembic apprise celery cron_descriptor croniter fastapi mcp psycopg pydantic_ai redis"
    assert not loaded & set(heavy.split())


@pytest.mark.parametrize("name", [n for module, names in MODULES.items() if module != "serve" for n in names])
def test_each_command_has_help(cli, name):
    assert f"tareas {name}" in cli.out(name, "--help")
