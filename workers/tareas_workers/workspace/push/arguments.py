"""The options of `git push` whose effect a request can show."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tareas.text import quoted

_MOST_REFS = 20
_SHORT = {"u": "--set-upstream", "f": "--force", "d": "--delete", "q": "--quiet", "v": "--verbose"}
_READ = ("--set-upstream", "--force", "--force-with-lease", "--delete")
_PASSED_ON = ("--quiet", "--verbose", "--porcelain", "--progress", "--no-progress", "--no-verify", "--atomic")
_WITHOUT_EFFECT = ("--force-if-includes", "--no-follow-tags")


class PushError(Exception):
    """Its text is one or more sentences on why a push cannot be shown or made."""


@dataclass
class Arguments:
    remote: str | None = None
    refspecs: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, words: Sequence[str]) -> "Arguments":
        found, rest = cls(), iter(words)
        for word in rest:
            if word in ("-o", "--push-option"):
                found.options.append(f"--push-option={next(rest, '')}")
            elif word in (*_READ, *_PASSED_ON, *_WITHOUT_EFFECT) or word.startswith("--push-option="):
                found.options.append(word)
            elif word.startswith("-") and word[1:] and set(word[1:]) <= _SHORT.keys():
                found.options += [_SHORT[letter] for letter in word[1:]]
            elif word.startswith("-"):
                raise PushError(
                    f"A request cannot show what {quoted(word)} would push. "
                    "Leave it out, and name the remote and each branch or tag."
                )
            elif found.remote is None:
                found.remote = word
            else:
                found.refspecs.append(word)
        if len(found.refspecs) > _MOST_REFS:
            raise PushError(f"One push can name up to {_MOST_REFS} branches and tags.")
        return found

    @property
    def passed_on(self) -> list[str]:
        return [option for option in self.options if option not in (*_READ, *_WITHOUT_EFFECT)]
