"""Adding, changing and removing people, and knowing one by their token."""

import hashlib
import secrets
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from tareas.errors import ConflictError, InputError, NotFoundError
from tareas.operations.approvals import granting
from tareas.operations.context import Context
from tareas.operations.people import person_fields
from tareas.operations.permissions import Permission
from tareas.records import Grant
from tareas.store.engine.database import Purpose, Transaction
from tareas.store.people import people
from tareas.store.people.people import Person as Person
from tareas.text import quoted
from tareas.text.validation_messages import did_you_mean

TOKEN_PREFIX = "tareas_"
_CHAT_IDS = {"telegram": person_fields.telegram, "slack": person_fields.slack}


class SavedPerson(Person):
    token: str | None = Field(description="A new token, shown this once; null when it has not changed.")


class RemovedPerson(Person):
    grants: list[Grant] = Field(description="The grants that they gave, which have ended with them.")


def listing(ctx: Context) -> list[Person]:
    ctx.require(Permission.MANAGE_PEOPLE)
    with ctx.db.read() as tx:
        return people.everyone(tx)


def add(
    ctx: Context, name: str, role: str, *, telegram: str | int | None = None, slack: str | None = None
) -> SavedPerson:
    ctx.require(Permission.MANAGE_PEOPLE)
    name, token = person_fields.name(name), _new_token()
    values = _checked({"role": role, "telegram": telegram, "slack": slack})
    with ctx.db.write() as tx:
        others = _lock(tx)
        if same := _named(others, name):
            raise ConflictError(f"There is already a person called {quoted(same.name)}.")
        _check_ids_are_free(values, others)
        person = Person(name=name, created_at=tx.now, **values)
        people.add(tx, person, token_hash(token))
        _audit(ctx, tx, "added", name, [f"{key} {value}" for key, value in values.items() if value])
    return SavedPerson(**vars(person), token=token)


def edit(ctx: Context, name: str, changes: Mapping[str, Any], *, new_token: bool = False) -> SavedPerson:
    """`changes` may hold `role`, `telegram` and `slack`. None clears an id."""
    ctx.require(Permission.MANAGE_PEOPLE)
    if not (changes or new_token):
        raise InputError("Nothing to change. Give a role or a chat id, or ask for a new token.")
    values, token = _checked(changes), _new_token() if new_token else None
    with ctx.db.write() as tx:
        everyone = _lock(tx)
        person = _find(everyone, name)
        values = {key: value for key, value in values.items() if value != getattr(person, key)}
        _check_ids_are_free(values, everyone)
        if values or token:
            people.change(tx, person.name, **values, **({"token_hash": token_hash(token)} if token else {}))
            said = [
                f"{key} from {getattr(person, key) or 'none'} to {value or 'none'}"
                for key, value in values.items()
            ]
            _audit(ctx, tx, "edited", person.name, said + (["new token"] if token else []))
    return SavedPerson(**vars(person) | values, token=token)


def remove(ctx: Context, name: str) -> RemovedPerson:
    """The grants that they gave end. What they decided stays, under their name."""
    ctx.require(Permission.MANAGE_PEOPLE)
    with ctx.db.write() as tx:
        person = _find(_lock(tx), name)
        people.remove(tx, person.name)
        _audit(ctx, tx, "removed", person.name, [f"role {person.role}"])
        ended = granting.revoke_those_of(ctx, tx, person.name)
    return RemovedPerson(**vars(person), grants=ended)


def with_token(ctx: Context, token: str) -> Person | None:
    """Find who holds a token. This needs no permission, since it is how a caller logs in."""
    if not token.startswith(TOKEN_PREFIX):
        return None
    with ctx.db.read() as tx:
        return people.with_token(tx, token_hash(token))


def token_hash(token: str) -> str:
    """A fast hash will do, since these tokens are random and never chosen."""
    return hashlib.sha256(token.encode(errors="backslashreplace")).hexdigest()


def _new_token() -> str:
    return TOKEN_PREFIX + secrets.token_urlsafe(24)


def _checked(given: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in given.items():
        if key == "role":
            values[key] = person_fields.role(value)
        elif key in _CHAT_IDS:
            values[key] = None if value is None else _CHAT_IDS[key](value)
        else:
            raise InputError(f"Unknown field {quoted(key)}.{did_you_mean(key, ['role', *_CHAT_IDS])}")
    return values


def _lock(tx: Transaction) -> list[Person]:
    # The unique index on names heeds case, and the two databases fold it differently.
    tx.lock_all(Purpose.PEOPLE)
    return people.everyone(tx)


def _named(everyone: list[Person], name: str) -> Person | None:
    wanted = person_fields.folded(name)
    return next((person for person in everyone if person_fields.folded(person.name) == wanted), None)


def _find(everyone: list[Person], name: str) -> Person:
    if person := _named(everyone, name):
        return person
    hint = did_you_mean(name, [person.name for person in everyone])
    raise NotFoundError(f"No person is called {quoted(name)}.{hint}")


def _check_ids_are_free(values: Mapping[str, Any], others: list[Person]) -> None:
    for service in _CHAT_IDS:
        for other in others:
            if values.get(service) and values[service] == getattr(other, service):
                raise ConflictError(
                    f"The {service.title()} id {values[service]} belongs to {quoted(other.name)}. "
                    "Clear it there first."
                )


def _audit(ctx: Context, tx: Transaction, action: str, name: str, details: list[str]) -> None:
    ctx.audit(tx, f"person {action}", task_id="", name="", detail=f"{name}: {', '.join(details)}")
