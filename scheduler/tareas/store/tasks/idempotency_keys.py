"""Idempotency keys. They outlive their task, so a late repeat cannot bring a one-shot back."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import insert, select

from tareas.errors import ConflictError
from tareas.store.engine.database import Purpose, Transaction
from tareas.store.schema import requests


@dataclass(frozen=True)
class KeyedRequest:
    key: str
    request: str

    def earlier_answer(self, tx: Transaction) -> str | None:
        tx.lock_all(Purpose.KEYED_REQUEST)
        row = tx.execute(select(requests).where(requests.c.key == _digest(self.key))).first()
        if row and row.request != _digest(self.request):
            raise ConflictError("That idempotency key was used for a different request. Send a new key.")
        return row.answer if row else None

    def remember(self, tx: Transaction, answer: str) -> None:
        digests = {"key": _digest(self.key), "request": _digest(self.request)}
        tx.execute(insert(requests), digests | {"answer": answer, "created_at": tx.now})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
