"""Files that one command is given to read. They last as long as it does."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tareas_workers.workspace.run_folders import locked

# In the home, which every sandbox hides, so that no other task's command can read them.
_FOLDER = "given"
# A sweep removes nothing else, since the home may hold a person's own files.
_PREFIX = "tareas-command-"


@contextmanager
def given_files(home: Path, texts: Mapping[str, str]) -> Iterator[dict[str, Path]]:
    """The path of a file for each name's text."""
    if not texts:
        yield {}
        return
    parent = home.resolve() / _FOLDER
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        # A sweep must not find the folder before it is locked.
        with locked(parent, fcntl.LOCK_SH):
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            stack.enter_context(locked(folder, fcntl.LOCK_EX))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        for name, text in texts.items():
            (folder / name).write_bytes(text.encode())
            (folder / name).chmod(0o400)
        yield {name: folder / name for name in texts}


def sweep(home: Path) -> None:
    """Remove what a killed worker left. Its locks ended with it."""
    with suppress(OSError), locked(home / _FOLDER, fcntl.LOCK_EX):
        for folder in (home / _FOLDER).glob(f"{_PREFIX}*"):
            with suppress(OSError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder)
