"""What a button carries: its message, what it does, and a signature that only that message has."""

import hmac
import re
import uuid
from typing import Literal, NamedTuple, get_args

Action = Literal["approve", "together", "always", "deny", "choose", "read_only", "rerun"]

_LETTERS: dict[Action, str] = dict(zip(get_args(Action), "atgdcrn", strict=True))
_DATA = re.compile(r"([0-9a-f]{32}):([atgdcrn])([0-9]{1,2}):[0-9a-f]{24}")


class Meaning(NamedTuple):
    delivery_id: str
    action: Action
    number: int
    """Which request of the message, or which choice, counted from 0."""

    def data(self, secret: str) -> str:
        what = f"{uuid.UUID(self.delivery_id).hex}:{_LETTERS[self.action]}{self.number}"
        return f"{what}:{hmac.new(secret.encode(), what.encode(), 'sha256').hexdigest()[:24]}"

    def is_signed(self, data: str, secret: str | None) -> bool:
        return secret is not None and hmac.compare_digest(data, self.data(secret))


def meaning_of(data: str) -> Meaning | None:
    if found := _DATA.fullmatch(data):
        [action] = (action for action, letter in _LETTERS.items() if letter == found[2])
        return Meaning(str(uuid.UUID(found[1])), action, int(found[3]))
    return None
