"""Reads the list, compares it with what is offered, and adds to it."""

from pathlib import Path

LIST = Path(__file__).with_name("interface.txt")
REQUIRED, OPTIONAL = ", required", ", optional"


def read(path=LIST):
    return set(path.read_text().splitlines())


def need(required):
    """How the line of an argument ends."""
    return REQUIRED if required else OPTIONAL


def breaks(released, offered):
    """What would fail for someone who relies on `released`, one sentence each."""
    relaxed = {line.removesuffix(OPTIONAL) + REQUIRED for line in offered if line.endswith(OPTIONAL)}
    owners = {_owner(line) for line in released}
    demands = (line for line in offered - released if line.endswith(REQUIRED) and _owner(line) in owners)
    return [
        *(f"Removed or changed: {line}" for line in sorted(released - offered - relaxed)),
        *(f"Newly required: {line}" for line in sorted(demands)),
    ]


def extend(offered, path=LIST):
    """Add what is new, and return it. A version that breaks the list adds nothing."""
    released = read(path)
    if broken := breaks(released, offered):
        raise SystemExit("\n".join(broken))
    path.write_text("".join(f"{line}\n" for line in sorted(released | offered, key=_place)))
    return sorted(offered - released, key=_place)


def _owner(line):
    return line.partition(": ")[0]


def _place(line):
    return line.partition(": ")
