"""/api/tasks/{id}/webhook for admins, and /webhooks for senders."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from pydantic import Field
from starlette.requests import ClientDisconnect

from tareas.errors import InputError, UnavailableError
from tareas.operations.permissions import Permission
from tareas.operations.webhooks import managing, receiving
from tareas.operations.webhooks.incoming import Incoming, UnprovenError
from tareas.operations.webhooks.managing import Webhook
from tareas.operations.webhooks.receiving import BusyError, Receipt
from tareas.web.access import unavailable_to_stranger
from tareas.web.api.failures import DOCUMENTED
from tareas.web.api.inputs import Body, Ctx, Key, StrictBody, TaskId, checked, needs, takes

router = APIRouter(
    prefix="/api/tasks/{id}/webhook", tags=["webhooks"], dependencies=[needs(Permission.MANAGE_WEBHOOKS)]
)
for_senders = APIRouter(prefix="/webhooks", tags=["webhooks"], responses=DOCUMENTED)


class WebhookRequest(StrictBody):
    rotate: bool = Field(False, description="Replace the secret. The old one stops working at once.")
    trust_input: bool | None = Field(None, description="Vouch for what the sender writes, or end that.")
    secret: str | None = Field(None, repr=False, description="A secret that the sender made.")
    events: list[str] | None = Field(None, description="The only events that start a run. Empty for all.")


@router.post("", openapi_extra=takes(WebhookRequest.model_json_schema(), required=False))
def make_webhook(ctx: Ctx, id: TaskId, body: Body, key: Key = None) -> Webhook:
    """Makes the task's webhook, or returns the one that it has."""
    asked = checked(WebhookRequest, body)
    return managing.make(ctx, id, **asked.model_dump(), key=key)


@router.delete("")
def remove_webhook(ctx: Ctx, id: TaskId) -> Webhook:
    """Removes the webhook."""
    return managing.remove(ctx, id)


async def _incoming(request: Request) -> Incoming:
    try:
        return Incoming(request.headers, await request.body())
    except ClientDisconnect:
        raise InputError("The body was cut short.") from None


@for_senders.post(
    "/{id}",
    status_code=202,
    responses={200: {"model": Receipt, "description": "A ping or an ignored event. Nothing was started."}},
    openapi_extra={"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
def deliver(
    ctx: Ctx,
    id: Annotated[str, Path(description="The task's whole id.")],
    incoming: Annotated[Incoming, Depends(_incoming)],
    response: Response,
) -> Receipt:
    """Starts the task, with the body as its input. Only the webhook's own secret opens it.

    Send that as a bearer token, a Basic password or X-Gitlab-Token, or sign with it as GitHub or Standard
    Webhooks do. A repeated webhook-id, svix-id, X-GitHub-Delivery or Idempotency-Key returns the run
    that it made the first time.
    """
    try:
        receipt = receiving.receive(ctx, id, incoming)
    except UnprovenError as error:
        # Some senders give their Basic login only when they are asked for it.
        raise HTTPException(401, str(error), {"WWW-Authenticate": 'Basic realm="webhook", Bearer'}) from None
    except BusyError as error:
        raise HTTPException(429, str(error), {"Retry-After": str(error.retry_after)}) from None
    except UnavailableError as error:
        raise unavailable_to_stranger(error) from None
    if receipt.id is None:
        response.status_code = 200
    return receipt
