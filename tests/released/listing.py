"""Reads the list, compares it with what is offered, and adds to it."""

import re
from pathlib import Path

LIST = Path(__file__).with_name("interface.txt")
ROOT = Path(__file__).parents[2]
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


def user_docs():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    return "\n".join(page.read_text() for page in pages if page.parent.name != "internals")


def shown(lines, docs):
    """The lines whose last names stand in the docs' code. A flag is shown by its option, too."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", docs, re.DOTALL))
    words = {*_words(code), "argument", "body", "enter", "exit"}
    return {
        line
        for line in lines
        for owner, _, detail in [line.partition(": ")]
        if {_words(owner)[-1], *_words(detail)[:1]} <= words
    }


def _words(text):
    return [word.strip("_") for word in re.findall(r"\w+", text.replace("-", "_"))]


def extend(offered, docs, path=LIST):
    """Add what is new and shown in the docs, and return it. A version that breaks the list adds nothing."""
    released = read(path)
    if broken := breaks(released, offered):
        raise SystemExit("\n".join(broken))
    # What is required is always listed, or it would count as newly required ever after.
    offered = shown(offered, docs) | {line for line in offered if line.endswith(REQUIRED)}
    path.write_text("".join(f"{line}\n" for line in sorted(released | offered, key=_place)))
    return sorted(offered - released, key=_place)


def _owner(line):
    return line.partition(": ")[0]


def _place(line):
    return line.partition(": ")
