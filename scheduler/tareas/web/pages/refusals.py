"""The pages for a request that reaches no view."""

from starlette.responses import Response

from tareas.web.pages.visit import Visit

_WITH_PAGES = ("approvals", "tasks", "runs", "recipes")


def not_found(visit: Visit) -> Response:
    return visit.failure(404, "There is no page at this address.")


def wrong_method(visit: Visit) -> Response:
    """A form's address is opened by a reload, a restored tab or a bookmark. That must do nothing."""
    if visit.request.method not in ("GET", "HEAD"):
        return visit.failure(405, "This address takes no form. Nothing was done.")
    if visit.path == "/logout":
        return visit.page("logout.html") if visit.proof else visit.redirect("/login")
    return visit.redirect(page_of_form(visit.path) or "/")


def page_of_form(path: str) -> str | None:
    section, _, rest = path.removeprefix("/").partition("/")
    if section in _WITH_PAGES:
        return f"/{section}/{rest.partition('/')[0]}"
    return f"/{section}" if section in ("grants", "people") else None


def too_large(visit: Visit) -> Response:
    return visit.failure(
        413, "The form is over the limit of 1 MiB. Nothing was done. Go back and shorten it."
    )


def database_down(visit: Visit, cause: str) -> Response:
    return visit.page("database_down.html", 503, cause=cause, form_page=page_of_form(visit.path) or "/")
