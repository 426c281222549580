"""Reads one document from standard input and prints its text: `python -m ... READER ADDRESS`."""

import resource
import sys
from contextlib import suppress
from importlib import import_module

_MOST_MEMORY = 2**30
# One more than a fetch keeps, so that it can tell that the text was cut.
_MOST_CHARACTERS = 5_000_001
# The worker ends this process sooner, unless the worker has died.
_MOST_CPU_SECS = 60

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS has no limit on memory, and the worker may already have lower limits.
    for kind, most in (resource.RLIMIT_DATA, _MOST_MEMORY), (resource.RLIMIT_CPU, _MOST_CPU_SECS):
        with suppress(ValueError):
            resource.setrlimit(kind, (most, most))
    reader, address = sys.argv[1:]
    text = import_module(f"{__package__}.{reader}").read(sys.stdin.buffer.read(), address)
    sys.stdout.buffer.write(text[:_MOST_CHARACTERS].encode(errors="replace"))
