"""A position in a list of tokens, which the grammar's rules move forward."""

from collections.abc import Callable
from typing import TypeVar

from tareas.schedules.holidays import USUAL_WEEKEND
from tareas.schedules.phrases.tokens import Token, english_lead, tokenize
from tareas.schedules.phrases.words import Kind

_T = TypeVar("_T")


class Reader:
    def __init__(self, text: str, weekend: frozenset[int] = USUAL_WEEKEND) -> None:
        self.weekend = weekend
        self._text = text.lower()
        tokens = tokenize(text)
        self._count = len(tokens)
        # Meaningless tokens at the end let a rule look ahead without checking the length.
        self._tokens = tokens + [Token("", {}, -1, -1)] * 4
        self.position = 0

    @property
    def done(self) -> bool:
        return self.position == self._count

    @property
    def rest(self) -> str:
        return "" if self.done else self._text[self.token().start :]

    @property
    def english_lead(self) -> int:
        return english_lead(self._text)

    def token(self, ahead: int = 0) -> Token:
        return self._tokens[self.position + ahead]

    def sees(self, *kinds: Kind, ahead: int = 0) -> bool:
        return not self._tokens[self.position + ahead].meanings.keys().isdisjoint(kinds)

    def touches(self, ahead: int = 0) -> bool:
        """Whether a token follows the one before it with no space."""
        return self.token(ahead).start == self.token(ahead - 1).end

    def skip(self, *kinds: Kind) -> bool:
        """Moves past the next token if it has one of these meanings."""
        if self._tokens[self.position].meanings.keys().isdisjoint(kinds):
            return False
        self.position += 1
        return True

    def take(self, kind: Kind) -> int | None:
        """Moves past the next token if it has this meaning, and gives its value."""
        value = self._tokens[self.position].meanings.get(kind)
        if value is not None:
            self.position += 1
        return value

    def skip_unit(self, unit: int) -> bool:
        return self.token().meanings.get(Kind.UNIT) == unit and self.skip(Kind.UNIT)

    def attempt(self, rule: Callable[["Reader"], _T | None]) -> _T | None:
        """Runs a rule, and gives back the tokens it took if it does not match."""
        start = self.position
        found = rule(self)
        if found is None:
            self.position = start
        return found

    def series(self, rule: Callable[["Reader"], _T | None], *lead_ins: Kind) -> list[_T]:
        """Matches of a rule joined by commas or "and". After the first, each may have its own lead-ins."""

        def following(reader: Reader) -> _T | None:
            if not reader.skip(Kind.COMMA) | reader.skip(Kind.AND):
                return None
            for kind in lead_ins:
                reader.skip(kind)
            return rule(reader)

        found: list[_T] = []
        while (item := self.attempt(following if found else rule)) is not None:
            found.append(item)
        return found
