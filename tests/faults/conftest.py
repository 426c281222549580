import pytest

from tests.faults.clock import Clock
from tests.faults.scenes import CONFIG, Hold


@pytest.fixture
def database():
    """The database of a deployment on several hosts. A test for which SQL matters asks for both."""
    return "postgres"


@pytest.fixture
def cluster(cluster):
    cluster.configure(CONFIG)
    return cluster


@pytest.fixture
def hold(tmp_path):
    return Hold(tmp_path)


@pytest.fixture
def clock():
    with Clock() as made:
        yield made
