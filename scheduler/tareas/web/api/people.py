from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import Field

from tareas.operations.people import people
from tareas.operations.people.people import Person, RemovedPerson, SavedPerson
from tareas.operations.permissions import Permission
from tareas.records import Page, PersonRole
from tareas.web.api.inputs import Body, Ctx, StrictBody, checked, needs, takes

router = APIRouter(prefix="/api/people", tags=["people"], dependencies=[needs(Permission.MANAGE_PEOPLE)])

Name = Annotated[str, Path(description="A person's name, in any case.")]


class _ChatIds(StrictBody):
    telegram: str | int | None = Field(None, description="Their own id in Telegram.")
    slack: str | None = Field(None, description="Their member id in Slack.")


class NewPerson(_ChatIds):
    name: str
    role: PersonRole


class PersonChanges(_ChatIds):
    role: PersonRole | None = None
    new_token: bool = Field(False, description="Replace their token, which ends their logins.")


def _changes() -> dict[str, object]:
    schema = PersonChanges.model_json_schema()
    # A generated client would send the defaults, and clear what it did not mean to.
    for field in schema["properties"].values():
        del field["default"]
    return schema


@router.get("")
def list_people(ctx: Ctx) -> Page[Person]:
    """Everyone in one page, oldest first."""
    return Page(items=people.listing(ctx), next_cursor=None)


@router.post("", status_code=201, openapi_extra=takes(NewPerson.model_json_schema()))
def add_person(ctx: Ctx, body: Body) -> SavedPerson:
    """Adds a person, and returns their token this once."""
    return people.add(ctx, **checked(NewPerson, body).model_dump())


@router.patch("/{name}", openapi_extra=takes(_changes()))
def edit_person(ctx: Ctx, name: Name, body: Body) -> SavedPerson:
    """Changes only the fields that are sent. null clears a chat id."""
    given = checked(PersonChanges, body)
    changes = given.model_dump(exclude_unset=True, exclude={"new_token"})
    if given.role is None:
        changes.pop("role", None)
    return people.edit(ctx, name, changes, new_token=given.new_token)


@router.delete("/{name}")
def remove_person(ctx: Ctx, name: Name) -> RemovedPerson:
    """Removes the person. Their token, their logins and the grants that they gave end at once."""
    return people.remove(ctx, name)
