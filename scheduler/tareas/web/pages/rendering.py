"""The templates, and what they may call."""

import hashlib
import secrets
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tareas.changes import wording as diff_words
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.approvals.questions import LONGEST_MESSAGE
from tareas.records import causes
from tareas.records.permits import (
    BEFORE_EDIT,
    GRANTS,
    coverage,
    how_it_ended,
    permit_of,
    read_only_offer,
    read_only_terms,
    remarks_on,
    request_line,
)
from tareas.rules.warnings import too_wide
from tareas.text import counted, one_line, short
from tareas.text.money import dollars, usage
from tareas.web.pages import charts, reading, wording

STATIC = Path(__file__).with_name("static")


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=wording.shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    words = (wording.advice, wording.exact, wording.hunks, wording.number, wording.excerpt, wording.span)
    shared = (counted, dollars, short, usage, coverage, how_it_ended, permit_of, remarks_on, too_wide)
    offers = (read_only_offer, read_only_terms)
    environment.filters |= {word.__name__: word for word in (*words, *shared, *offers, kind_of, request_line)}
    environment.filters["line"] = one_line
    environment.tests |= {"hiding_characters": wording.hides_characters, "manual": wording.is_manual}
    environment.globals |= {
        "causes": causes,
        "charts": charts,
        "diff_words": diff_words,
        "reading": reading,
        "asset": _asset,
        "before_edit": BEFORE_EDIT,
        "grant_words": GRANTS,
        "longest_message": LONGEST_MESSAGE,
        "fresh_key": secrets.token_hex,
    }
    return environment


@cache
def _asset(name: str) -> str:
    """Its address changes with its content, so that no browser keeps an old one after an upgrade."""
    return f"static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:8]}"
