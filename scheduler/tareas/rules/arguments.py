"""Whether a command's arguments include those of an `always_ask` rule, however they are spelt.

Programs read their options in many ways, and none is known here. So any likely reading counts.
"""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from posixpath import normpath

from tareas.rules.words import PLACEHOLDER

# How many letters may come before a value in one word, as in `-sXDELETE`.
_MOST_LETTERS = 8
# git also takes these options as a mark before a branch.
_GIT_MARKS = {"+": "--force", ":": "--delete"}
# Their own subcommand, such as `push`, does what git's does.
_GIT_GROUPS = ("subtree", "lfs", "svn")


def patterns_in(words: Sequence[str]) -> list[str]:
    """A rule's arguments, for fnmatch. Other tools write "and anything more" as `:*`, `.*` or `...`."""
    patterns = (re.sub(r"[:.]\*$|\.\.\.$", "*", PLACEHOLDER.sub("*", word)) for word in words)
    return [pattern.replace("[", "[[]") for pattern in _split(patterns) if pattern.strip("*-")]


def _split(words: Iterable[str]) -> list[str]:
    return [piece for word in words for piece in re.split(r"[\s=;]+", word.lower()) if piece]


class Arguments:
    def __init__(self, program: str, words: Sequence[str]) -> None:
        given = _split(words)
        self._subcommands = _subcommands(words) if program == "git" else None
        if program == "git":
            given += [_GIT_MARKS[word[0]] for word in given if word[0] in _GIT_MARKS]
        short = [word[1:] for word in given if word.startswith("-") and not word.startswith("--")]
        self._long = {word[2:] for word in given if word.startswith("--") and word != "--"}
        self._letters = {*"".join(short)}
        values = [
            letters[start:] for letters in short for start in range(1, min(len(letters), _MOST_LETTERS))
        ]
        self._operands = {spelling for word in (*given, *values) for spelling in _spellings(word)}

    def include(self, patterns: Sequence[str]) -> bool:
        """In any order, among any others. Only git's subcommand has a place: `git stash push` is no push."""
        if self._subcommands is not None and patterns and not patterns[0].startswith("-"):
            first, *patterns = patterns
            if not any(word.startswith("$") or fnmatchcase(word, first) for word in self._subcommands):
                return False
        return all(self._has_option(p) if p.startswith("-") else self._has_operand(p) for p in patterns)

    def _has_option(self, pattern: str) -> bool:
        """Whether the command has this option.

        `--force` also matches `-f`, `--for` and `--force-with-lease`.
        """
        name = pattern.lstrip("-")
        letters = name.replace("*", "")
        is_long = pattern.startswith("--")
        if (is_long or len(letters) > 2) and any(
            letters.startswith(given) or fnmatchcase(given, f"{name}*") for given in self._long
        ):
            return True
        if is_long:
            return letters[0] in self._letters
        present = self._letters | {given[0] for given in self._long}
        return present.issuperset(letters) or (letters[0] in present and self._has_operand(name[1:]))

    def _has_operand(self, pattern: str) -> bool:
        """A name also stands in a longer one: `db` in `db/old`, `db.service` and `me@db:/srv`."""
        path = normpath(_from_home(pattern)).removesuffix(".service")
        wanted = [path, f"{path.rstrip('/')}[/.:]*" if path != "/" else "/*"]
        if path[:1].isalnum():
            wanted += [f"*[/@]{one}" for one in wanted]
        return any(fnmatchcase(given, one) for one in wanted for given in self._operands)


def _subcommands(words: Sequence[str]) -> list[str]:
    """The words that may be git's subcommand. One after an option may also be that option's value."""
    found = []
    for before, word in zip(("", *words), words, strict=False):
        if not word.startswith("-"):
            # A variable after an option is taken for its value.
            found += [] if before.startswith("-") and word.startswith("$") else [word.lower()]
            if not before.startswith("-") and word not in _GIT_GROUPS:
                break
    return found


def _spellings(word: str) -> tuple[str, ...]:
    """`./build/` is also `build`, and `+HEAD:main` is also `main`."""
    path = normpath(_from_home(word))
    return path, f"{path}/", word.rpartition(":")[2].lstrip("+").removeprefix("refs/heads/")


def _from_home(word: str) -> str:
    return re.sub(r"^\$(?:home\b|\{home\})", "~", word)
