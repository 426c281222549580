"""What a sandbox keeps for a run, how much it may write, and what it says of hidden paths."""

import os

import pytest

from tareas.errors import InputError
from tareas_workers.workspace import disk_limit, run_sandbox


@pytest.fixture
def database():
    return "sqlite"


def test_tmp_and_home_last_across_a_wait_and_go_with_the_run(bench, sandboxed):
    write = "echo a > /tmp/x; mkdir -p ~/.cache/go; echo b > ~/.cache/go/y; chmod 0500 ~/.cache/go"
    run = sandboxed(write, "cat /tmp/x ~/.cache/go/y", always_ask=["cat *"])
    assert run.status == "waiting"
    bench.scheduler.approve(run.approvals[0].id)
    assert bench.resume(run).output == "a\nb"
    assert list((bench.home / "runs").iterdir()) == []


def test_a_file_saved_in_the_home_is_said_not_to_be_kept(sandboxed):
    run = sandboxed("mkdir -p ~/backups ~/empty && echo rows > ~/backups/db.sql", "true")
    assert (
        run.output == "[~/backups is not kept: the sandbox's home goes with the run. Use the working folder.]"
    )


def test_a_hidden_path_is_named_with_the_option_that_opens_it(sandboxed, tmp_path):
    (tmp_path / "logs").mkdir()
    (log := tmp_path / "logs/app.log").write_text("line\n")
    (tmp_path / "work/job").write_text(f"cat {log}")
    for command, path in [
        (f"cat {log.parent}/*.log", log.parent),
        ("sh job", log),
        ("cat ../logs/app.log", log),
    ]:
        told = f"The sandbox hides {path}. The task's option readable opens a path."
        assert told in sandboxed(command, name=command).output
    quiet = f"cat {log}; ls /usr/bin/env ~ /tmp /no/such > /dev/null 2>&1; true"
    assert sandboxed(quiet, readable=[str(log.parent)]).output == "line"


def test_a_precheck_does_not_skip_for_want_of_a_hidden_file(sandboxed, tmp_path):
    (tmp_path / "flag").touch()
    run = sandboxed("true", precheck=f"test -e {tmp_path}/flag")
    assert run.status == "failed" and "until readable lists it" in run.reason


@pytest.mark.parametrize(
    "commands",
    [
        ["head -c 1500K /dev/zero > a", "head -c 1500K /dev/zero > /tmp/b"],
        ["cd; seq 600 | xargs touch"],
        ["for n in $(seq 30); do mkdir $(seq -s '' 99); cd $_; done; head -c 3M /dev/zero > a"],
        ["while :; do head -c 1M /dev/zero >> big; sleep 0.02; done"],
    ],
    ids=["in sum", "empty files", "deep", "endless"],
)
def test_a_run_that_writes_more_than_max_disk_fails(sandboxed, tmp_path, commands):
    run = sandboxed(*commands, "touch next", max_disk="2MB")
    assert run.status == "failed" and "wrote more than the run's max_disk of 2MB" in run.reason
    assert not (tmp_path / "work/next").exists()


def test_what_was_there_before_does_not_count_but_earlier_attempts_do(bench, sandboxed, person):
    person("head -c 5M /dev/zero > old")
    write = "head -c 1500K /dev/zero >"
    run = sandboxed(f"{write} a", f"true; {write} b", max_disk="2MB", always_ask=["true"])
    bench.scheduler.approve(run.approvals[0].id)
    assert "max_disk" in bench.resume(run).reason


def test_there_are_limits_by_default(sandboxed, monkeypatch):
    monkeypatch.setattr(run_sandbox, "DEFAULT_MAX_DISK", "1MB")
    assert "max_disk of 1MB" in sandboxed("head -c 2M /dev/zero > a").reason
    real = os.sysconf
    monkeypatch.setattr(
        os, "sysconf", lambda name: 2**26 // real("SC_PAGE_SIZE") if "PHYS" in name else real(name)
    )
    assert "max_memory of 32MB" in sandboxed("head -c 40M /dev/zero > /dev/shm/a; sleep 60", name="b").reason


def test_a_disk_that_is_nearly_full_ends_a_command_whatever_it_hides(sandboxed, monkeypatch, tmp_path):
    real = os.statvfs

    def statvfs(path):
        if not path.is_relative_to(tmp_path):
            return real(path)
        free = 10 if (tmp_path / "work/filled").exists() else 10**6
        return os.statvfs_result((4096, 4096, 10**7, free, free, 0, 0, 0, 0, 255))

    monkeypatch.setattr(disk_limit.os, "statvfs", statvfs)
    assert "left too little room on the disk" in sandboxed("touch filled; sleep 60").reason


def test_max_disk_needs_the_sandbox_and_readable_does_not(site):
    with pytest.raises(InputError, match="max_disk limits nothing without sandbox"):
        site.create(max_disk="5GB")
    assert site.create(readable=["/var/log"]).readable == ("/var/log",)


def test_a_named_pipe_under_readable_leads_nowhere_but_the_runs_own_do(sandboxed, tmp_path):
    for name in ("pipe", "work/own"):
        os.mkfifo(tmp_path / name)
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDWR | os.O_NONBLOCK), "rb", 0) as pipe:
        run = sandboxed(
            "! (echo out > ../pipe) 2>/dev/null", "echo in > own & cat own", readable=[str(tmp_path)]
        )
        assert (run.status, run.output, pipe.read()) == ("succeeded", "in", None)
