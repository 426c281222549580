"""One request for a page, and the ways to answer it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from tareas.errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
    ScheduleError,
    TareasError,
    UnavailableError,
)
from tareas.operations.context import Context
from tareas.operations.health.status import brief_status
from tareas.operations.permissions import Permission
from tareas.schedules import zone_named
from tareas.web.pages.rendering import templates
from tareas.web.pages.wording import Clock

PAGE_SIZE = 30

_STATUSES = {NotFoundError: 404, ForbiddenError: 403, ConflictError: 409, UnavailableError: 503}
_HEADINGS = {404: "Not found", 503: "The database cannot be reached"}


def status_of(error: TareasError) -> int:
    return _STATUSES.get(type(error), 400)


@dataclass(frozen=True)
class Visit:
    request: Request
    ctx: Context
    form: Mapping[str, str]
    # What this visitor's forms must carry. None until the visitor has logged in.
    proof: str | None

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    @property
    def path(self) -> str:
        return str(self.request.scope["path"])

    @property
    def from_own_site(self) -> bool:
        # Another port of the same host counts as the same site, so SameSite alone would not do.
        return self.request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")

    @property
    def zone(self) -> ZoneInfo:
        """The reader's, which zone.js puts in a cookie. Without that, the installation's."""
        with suppress(ScheduleError):
            if name := self.request.cookies.get("tareas-zone"):
                return zone_named(name[:100])
        return zone_named(self.ctx.settings.timezone)

    def may(self, permission: str) -> bool:
        """For templates, which name a permission."""
        return self.ctx.actor.may(Permission[permission])

    def query(self, name: str) -> str | None:
        return self.request.query_params.get(name, "").replace("\x00", "").strip() or None

    def link(self, path: str, **query: str | None) -> str:
        """Relative, so that it holds behind any proxy, also one that serves the pages under a prefix."""
        root = "../" * (self.path.count("/") - 1) or "./"
        given = urlencode({name: value for name, value in query.items() if value})
        return root + path.lstrip("/") + (f"?{given}" if given else "")

    def redirect(self, path: str, **query: str | None) -> Response:
        return RedirectResponse(self.link(path, **query), 303)

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        try:
            brief = brief_status(self.ctx) if self.proof and status != 503 else None
        except UnavailableError:
            brief = None
        clock = Clock(brief.now if brief else datetime.now(UTC), self.zone)
        common = {"visit": self, "link": self.link, "may": self.may, "brief": brief, "clock": clock}
        return HTMLResponse(templates().get_template(template).render(common | values), status)

    def failure(self, status: int, message: str) -> Response:
        heading = _HEADINGS.get(status, "That did not work")
        return self.page("failure.html", status, heading=heading, message=message, missing=status == 404)
