"""Reads the Authorization header. A cookie opens nothing here, so no other site can make a call."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool

from tareas.operations.context import Actor
from tareas.web.access import Access

_BEARER = HTTPBearer(
    scheme_name="token", description="A person's token, or the installation's.", auto_error=False
)
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


async def holder(access: Access, request: Request, interface: str) -> Actor:
    sent = await _BEARER(request)
    if sent is None:
        raise HTTPException(401, 'Send the header "Authorization: Bearer TOKEN".', _CHALLENGE)
    found = await run_in_threadpool(access.identify, sent.credentials, request, interface)
    if found is None:
        raise HTTPException(401, "That token is wrong.", _CHALLENGE)
    return found


# The unused parameter puts the scheme into the OpenAPI document.
async def person(request: Request, _: Annotated[object, Depends(_BEARER)]) -> None:
    actor = await holder(request.app.state.access, request, "http")
    if actor.agent:
        raise HTTPException(403, "The agent token opens only /mcp.")
    request.state.actor = actor
