"""/api/import and /api/export"""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from tareas.importing.jobs import Format
from tareas.operations.permissions import Permission
from tareas.operations.transfer import exporting, importing
from tareas.web.api.inputs import Body, Ctx, StrictBody, checked, needs, takes

router = APIRouter(prefix="/api", tags=["tasks"])


class Import(StrictBody):
    format: Format
    text: str = Field(description="The content of the file.")
    dry_run: bool = Field(False, description="Store nothing.")
    trusted: bool = Field(False, description="Let the new tasks run commands without asking.")


@router.post(
    "/import", dependencies=[needs(Permission.IMPORT)], openapi_extra=takes(Import.model_json_schema())
)
def import_tasks(ctx: Ctx, body: Body) -> importing.ImportReport:
    """Imports jobs as paused tasks. Repeating the request adds none."""
    asked = checked(Import, body)
    return importing.import_tasks(ctx, asked.format, asked.text, dry_run=asked.dry_run, trusted=asked.trusted)


@router.get("/export")
def export_tasks(
    ctx: Ctx,
    task: Annotated[list[str], Query(description="An id, id prefix or name. Repeatable. Default: all.")] = [],  # noqa: B006
    with_secrets: Annotated[bool, Query(description="Keep the secrets. For admins.")] = False,
) -> exporting.Export:
    """Returns the tasks as TOML."""
    return exporting.export(ctx, task, with_secrets=with_secrets)
