"""The pytest plugin of `make quick`, which keeps to the tests that start no process.

No test has to say that it starts one. Those with a server or a browser are left out by their fixtures, and
those that are about processes by their paths. Any other is skipped at the moment that it tries.
"""

import sys
import threading

import pytest

_FIXTURES = {"postgres", "redis", "service", "_browser"}
# These are about shells, servers and services.
_PATHS = (
    "terminal/",
    "sandbox/",
    "git_guard/",
    "workspace/",
    "up/",
    "upgrade/",
    "deploy/",
    "setup/",
    "chaos/",
    "faults/",
    "channels/",
    "model/",
    "web/",
    "network/",
    "runs/",
    "approvals/",
    "engines/",
    "outside_agents/",
    "tools/",
)
_STARTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system"}
_REASON = "It starts a process."
_attempts = []


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
    items[:] = filter(_is_quick, items)


def pytest_collection_finish():
    sys.addaudithook(_stop_at_a_start)


def pytest_runtest_logstart():
    _attempts.clear()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    # The stop may have come in another thread, or been caught, and then the outcome means nothing.
    # A fixture that tests share is stopped once, and raises the same again for the others.
    if _attempts or (call.excinfo and str(call.excinfo.value) == _REASON):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], _REASON)
        _attempts.clear()
    return report


def _is_quick(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    on_postgres = parameters.get("database") == "postgres"
    return not (
        on_postgres
        or _FIXTURES & set(item.fixturenames)
        or item.nodeid.removeprefix("tests/").startswith(_PATHS)
    )


def _stop_at_a_start(event, _):
    if event in _STARTS:
        _attempts.append(event)
        if threading.current_thread() is not threading.main_thread():
            # A skip would pass the thread's error handling by, and leave the test waiting for its answer.
            raise OSError(_REASON)
        pytest.skip(_REASON)
