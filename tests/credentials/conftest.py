import pytest

from tests.support.github_server import github_server
from tests.support.servers import need


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def github(tmp_path_factory, monkeypatch):
    with github_server(tmp_path_factory.mktemp("github"), monkeypatch) as server:
        yield server


@pytest.fixture
def create(bench, github):
    """Makes a trusted task that has GITHUB_TOKEN."""
    need("bwrap", "apt install bubblewrap")
    bench.configure('[secrets.GITHUB_TOKEN]\nhosts = ["api.github.com", "github.com"]\n')
    usual = {"trusted": True, "sandbox": True, "secrets": ["GITHUB_TOKEN"]}
    usual["hosts"] = ["api.github.com", "elsewhere.test"]
    return lambda *prompt, **options: bench.create(*prompt, **usual | options)
