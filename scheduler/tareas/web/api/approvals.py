"""/api/approvals and /api/grants"""

from fastapi import APIRouter
from pydantic import Field

from tareas.operations.approvals import approvals, granting, questions, request_details, reruns
from tareas.operations.permissions import Permission
from tareas.records import Approval, Grant, Page, Run
from tareas.web.api.inputs import (
    Body,
    Ctx,
    Cursor,
    Id,
    Limit,
    Message,
    StrictBody,
    TaskFilter,
    checked,
    needs,
    takes,
)

router = APIRouter(prefix="/api", tags=["approvals"])


class Consent(StrictBody):
    always: bool = Field(False, description="Also grant this exact command to this task.")
    lasting: str | None = Field(None, description='How long the grant holds, such as "30d".')
    rules: list[str] = Field([], description="Also grant these rules, such as the request's suggested_rules.")
    rest_of_run: bool = Field(False, description="Also approve this run's later commands.")
    together: bool = Field(False, description="Also approve the requests that were made with this one.")
    read_only: bool = Field(
        False, description="Run this command, and grant every later one, in a sandbox that keeps nothing."
    )


class Approved(Approval):
    warnings: list[str] = Field(description="What a person should know about the rules that they granted.")


class Denial(StrictBody):
    reason: str | None = Field(None, description="What the agent is told.")
    lasting: str | None = Field(None, description='How long not to ask about the same again, such as "2h".')


@router.get("/approvals")
def list_approvals(ctx: Ctx, limit: Limit = 100, cursor: Cursor = None) -> Page[Approval]:
    """Lists the pending requests, oldest first."""
    return approvals.pending(ctx, limit=limit, cursor=cursor)


@router.get("/approvals/{id}")
def get_approval(ctx: Ctx, id: Id) -> Approval:
    """Returns the request, also once it is decided."""
    return request_details.find(ctx, id).approval


@router.post("/approvals/{id}/approve", openapi_extra=takes(Consent.model_json_schema(), required=False))
def approve(ctx: Ctx, id: Id, body: Body) -> Approved:
    """Approves the request, and makes any grant that is named."""
    decision = approvals.approve(ctx, id, **checked(Consent, body).model_dump())
    return Approved.model_construct(**vars(decision.approval), warnings=decision.warnings)


@router.post("/approvals/{id}/deny", openapi_extra=takes(Denial.model_json_schema(), required=False))
def deny(ctx: Ctx, id: Id, body: Body) -> Approval:
    """Denies the request. The agent is told the reason."""
    return approvals.deny(ctx, id, **checked(Denial, body).model_dump())


@router.post("/approvals/{id}/rerun", status_code=202)
def rerun(ctx: Ctx, id: Id) -> Run:
    """For a request that is `before_edit`: cancels its run, and runs the task as it is now."""
    return reruns.rerun(ctx, id)


@router.post(
    "/approvals/{id}/answer",
    dependencies=[needs(Permission.ANSWER)],
    openapi_extra=takes(Message.model_json_schema()),
)
def answer_question(ctx: Ctx, id: Id, body: Body) -> Approval:
    """Answers a question, with any text. It permits no command."""
    return questions.answer(ctx, id, checked(Message, body).text)


@router.get("/grants")
def list_grants(ctx: Ctx, task: TaskFilter = None, limit: Limit = 100, cursor: Cursor = None) -> Page[Grant]:
    """Lists grants with their uses."""
    return granting.listing(ctx, limit=limit, cursor=cursor, task=task)


@router.delete("/grants/{id}")
def revoke_grant(ctx: Ctx, id: Id) -> Grant:
    """Ends the grant at once."""
    return granting.revoke(ctx, id)
