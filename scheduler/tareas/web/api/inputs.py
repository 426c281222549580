"""What routes take from a request."""

import json
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Header, Path, Query, Request
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from starlette.requests import ClientDisconnect

from tareas.errors import InputError
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.task.fields import plain_number
from tareas.task.options import refuse_many_keys
from tareas.text import quoted
from tareas.text.numbers import read_float
from tareas.text.validation_messages import did_you_mean, faults_in

Model = TypeVar("Model", bound=BaseModel)


class StrictBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Message(StrictBody):
    text: str = Field(description="What the agent is told.")


async def _context(request: Request) -> Context:
    ctx: Context = request.app.state.ctx
    # `bearer.person` sets it, on every route but the open ones.
    return ctx.acting_as(getattr(request.state, "actor", ctx.actor))


async def _body(request: Request) -> dict[str, Any]:
    """Read here and not by FastAPI, which would parse it before the token is checked."""
    try:
        body = json.loads(await request.body() or b"{}", parse_float=read_float)
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise InputError(f"The body is not JSON: {error}.") from None
    if not isinstance(body, dict):
        raise InputError("The body must be a JSON object.")
    try:
        refuse_many_keys(body)
    except ValueError as error:
        raise InputError(f"In the body, {error}") from None
    return body


async def only_known_parameters(request: Request) -> None:
    """A misspelt filter would otherwise select everything, and `?always=true` approve just once."""
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            raise InputError(f"Unknown query parameter {quoted(name)}.{did_you_mean(name, known)}")


def needs(permission: Permission) -> Any:
    """For a route with a body, so that a caller without the role is told that and not the body's faults."""

    async def check(request: Request) -> None:
        (await _context(request)).require(permission)

    return Depends(check)


def checked(model: type[Model], body: dict[str, Any]) -> Model:
    try:
        return model.model_validate(body)
    except ValidationError as error:
        raise InputError(" ".join(faults_in(error, model))) from None


def takes(schema: dict[str, Any], *, required: bool = True) -> dict[str, Any]:
    """Describes a route's `Body` in the OpenAPI document."""
    return {"requestBody": {"required": required, "content": {"application/json": {"schema": schema}}}}


Ctx = Annotated[Context, Depends(_context)]
Body = Annotated[dict[str, Any], Depends(_body)]
Id = Annotated[str, Path(description="An id, or a unique prefix of one.")]
TaskId = Annotated[str, Path(description="A task's id, a unique prefix of it, or a unique name.")]
TaskFilter = Annotated[str | None, Query(description="Only this task: its id, id prefix or name.")]
Limit = Annotated[
    int, Query(ge=1, le=1000, description="Most items in the page."), BeforeValidator(plain_number)
]
Cursor = Annotated[str | None, Query(description="The next_cursor of the page before.")]
Key = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="Repeating a request with the same key returns what the first one made.",
    ),
]
