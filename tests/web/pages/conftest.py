from contextlib import ExitStack

import pytest

from tests.support.servers import need
from tests.support.site import Site
from tests.support.web import serving
from tests.web.pages.visitor import Visitor

_TABLES = ("scheduled_tasks", "runs", "steps", "approvals", "grants", "days", "audit_events")
_QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("pages")) as site, serving(site) as served:
        yield site, served


@pytest.fixture
def home(_shared):
    """The site behind `served`, emptied after each test."""
    site = _shared[0]
    yield site
    for table in _TABLES:
        site.sql(f"DELETE FROM {table}")


@pytest.fixture
def served(_shared):
    return _shared[1]


@pytest.fixture
def stranger(served):
    with served.client() as client:
        yield Visitor(client)


@pytest.fixture
def person(served):
    with served.client() as client:
        client.get("/login", params={"token": served.token})
        yield Visitor(client)


# Playwright keeps an event loop running in this thread, which other modules' tests must not meet.
@pytest.fixture(scope="module")
def _browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = need("chromium", "apt install chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def new_tab(_browser):
    """Opens a browser with no cookies. A script error or a breach of the content policy fails the test."""
    faults = []
    with ExitStack() as stack:

        def open_tab(**options):
            tab = stack.enter_context(_browser.new_context(**options)).new_page()
            tab.on("pageerror", faults.append)
            tab.on(
                "console", lambda said: "Content Security Policy" in said.text and faults.append(said.text)
            )
            return tab

        yield open_tab
    assert faults == []
