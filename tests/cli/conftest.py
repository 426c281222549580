import pytest

from tests.cli.driving import Cli


@pytest.fixture
def cli_on(monkeypatch, capsys):
    """Makes the command line of a site, called in this process."""

    def make(site):
        for name, value in site.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(site.folder)
        return Cli(site, capsys, monkeypatch)

    return make


@pytest.fixture
def cli(cli_on, sqlite_site):
    return cli_on(sqlite_site)
