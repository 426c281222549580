import os
from unittest.mock import patch

import pytest

from tests.cli.driving import Cli
from tests.support.service_manager import ServiceManager


@pytest.fixture(autouse=True)
def _own_environment(_private_home, monkeypatch, tmp_path):
    """A command that is called in this process reads the key file into its environment."""
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    with patch.dict(os.environ):
        yield


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def cli(home, capsys, monkeypatch):
    monkeypatch.chdir(home.parent)
    return Cli(None, capsys, monkeypatch)


@pytest.fixture(autouse=True)
def manager(_own_environment, tmp_path):
    with ServiceManager(tmp_path / "manager") as made:
        os.environ["PATH"] = f"{made.folder}{os.pathsep}{os.environ['PATH']}"
        yield made
