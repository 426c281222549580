import pytest

from tests.support.site import Site
from tests.support.web import serving


@pytest.fixture
def api(site):
    """A person's client of a server on `site`."""
    with serving(site) as web, web.client(web.token) as client:
        yield client


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    """One server for tests that store nothing."""
    env = {"TAREAS_PUBLIC_URL": "https://tareas.example.org"}
    with Site(tmp_path_factory.mktemp("web"), env=env) as site, serving(site) as served:
        yield served


@pytest.fixture(scope="module")
def person(web):
    with web.client(web.token) as client:
        yield client
