import pytest

from tests.support.receivers import HttpReceiver


@pytest.fixture
def hook(bench):
    with HttpReceiver() as hook:
        bench.configure(f'[channels]\ndefault = "{hook.url}"')
        yield hook
