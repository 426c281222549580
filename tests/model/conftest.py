import pytest

from tests.support.model_server import ModelServer


@pytest.fixture(scope="module")
def listening():
    with ModelServer() as server:
        yield server


@pytest.fixture
def server(listening, monkeypatch):
    listening.reset()
    for name, value in listening.env.items():
        monkeypatch.setenv(name, value)
    return listening
