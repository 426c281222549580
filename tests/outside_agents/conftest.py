import pytest

from tests.outside_agents.scenes import Scripted


@pytest.fixture
def database():
    """Nothing here adds a statement to those that the built-in agent's tests run on both."""
    return "sqlite"


@pytest.fixture
def agent(bench):
    return Scripted(bench)
