"""The web page."""

from fastapi import FastAPI

from tareas.operations.context import Context
from tareas.web.access import Access


def add_pages(app: FastAPI, ctx: Context, access: Access) -> None:
    """Serve the pages from `app`."""
