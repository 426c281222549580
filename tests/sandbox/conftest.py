from tests.terminal.conftest import lease, sh, start

__all__ = ["lease", "sh", "start"]
