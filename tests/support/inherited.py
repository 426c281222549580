"""Undoes what a process inherits from whatever started it, so that no test depends on that.

pyproject.toml loads it as a pytest plugin, since some libraries read the environment when they are imported.
"""

import locale
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
_LOCALE = "C.UTF-8"
# Everything else is left behind, so that no test can see a real key, base URL or proxy.
_KEPT = ("HOME", "USER", "TMPDIR", "CI", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")


def clean_environment():
    kept = {name: os.environ[name] for name in _KEPT if name in os.environ}
    return kept | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "LANG": _LOCALE}


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests():
    _reset_environment()
    _reset_signals()
    os.umask(0o022)
    # With a standard stream closed, the next file to be opened would take its place.
    while (lowest_free := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(lowest_free, True)
    os.close(lowest_free)


def _reset_environment():
    clean = clean_environment() | {k: v for k, v in os.environ.items() if k.startswith("PYTEST_")}
    os.environ.clear()
    os.environ.update(clean, TZ="UTC")
    time.tzset()
    # macOS may lack this locale, and uses UTF-8 anyway.
    with suppress(locale.Error):
        locale.setlocale(locale.LC_CTYPE, _LOCALE)


def _reset_signals():
    # Python itself ignores these two, and restores them for the programs that it starts.
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        # `&` and nohup leave signals ignored in every descendant. A handler that does nothing protects this
        # process as well, and is not inherited.
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
