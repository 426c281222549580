"""Writes the parts of the manual that come from the code. `make docs` runs it.

A part stands between `<!-- generated: NAME -->` and `<!-- end -->`. NAME is in PARTS, or an example's path.
"""

import inspect
import re
import tempfile
from contextlib import closing
from pathlib import Path

import typer

import tareas
from tareas.cli.app import _app
from tareas.config import load_settings
from tareas.task.definition import FIELDS
from tareas.web.access import Access
from tareas.web.api import create_api
from tareas.web.server import connect

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
_PART = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
# Each page explains these once.
_COMMON_FLAGS = ("--config", "--json", "--limit")
_PAGING = ("limit", "cursor")


def _table(headings, rows):
    lines = [f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |" for row in [headings, *rows]]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _code(names):
    return ", ".join(f"`{name}`" for name in names)


def _prose(text):
    """On one line, and with no `<hash>` that Markdown would take for a tag."""
    return " ".join((text or "").split()).replace("<", "&lt;")


def _option(option):
    default = "false" if option.default is False else option.kind.text(option.default)
    choices = f" One of {_code(option.kind.choices)}." if option.kind.choices else ""
    return [f"`{option.name}`", default and f"`{default}`", _prose(option.description) + choices]


def options():
    groups = {}
    for option in FIELDS.values():
        if option.name not in ("name", "schedule", "prompt"):
            groups.setdefault(option.group or "General", []).append(_option(option))
    tables = [
        f"## {name}\n\n{_table(['Option', 'Default', 'Meaning'], rows)}" for name, rows in groups.items()
    ]
    ending = _code(option.name for option in FIELDS.values() if option.ends_grants)
    return "\n\n".join([*tables, f"## Notes\n\nChanging one of these ends the task's grants: {ending}."])


def _command(words, command):
    if hasattr(command, "commands"):
        for name, inner in command.commands.items():
            yield from _command([*words, name], inner)
        return
    flags = []
    for each in command.params:
        if each.param_type_name == "argument":
            words = [*words, each.metavar if each.required or "[" in each.metavar else f"[{each.metavar}]"]
        elif each.opts[0] not in _COMMON_FLAGS and not (
            words[1] in ("create", "edit") and each.name in FIELDS
        ):
            spelled = " ".join([each.opts[0], *filter(None, [each.metavar])])
            flags.append(f"  - {_code([spelled, *each.secondary_opts])}: {_prose(each.help)}")
    yield f"- **`{' '.join(words)}`**: {_prose(command.help)}"
    yield from flags


def command_line():
    return typer.main.get_command(_app(None))


def commands():
    return "\n".join(_command(["tareas"], command_line()))


def _route(path, method, route):
    queries = [each["name"] for each in route.get("parameters", ()) if each["in"] == "query"]
    body = route.get("requestBody", {}).get("content", {}).get("application/json", {})
    keys = body.get("schema", {}).get("properties", {})
    takes = _code(f"?{name}=" for name in queries if name not in _PAGING)
    takes += "A task's fields" if FIELDS.keys() <= keys.keys() else _code(keys)
    return [f"`{method.upper()} {path}`", takes, _prose(route["description"])]


def routes():
    with (
        tempfile.TemporaryDirectory() as home,
        closing(connect(load_settings(environ={"TAREAS_HOME": home}))) as ctx,
    ):
        paths = create_api(ctx, Access(ctx)).openapi()["paths"]
    rows = [_route(path, *each) for path, by_method in paths.items() for each in by_method.items()]
    return _table(["Route", "Takes", "Does"], rows)


def methods():
    lines = []
    for name in vars(tareas.Scheduler):
        if not name.startswith("_"):
            method = getattr(tareas.Scheduler, name)
            parameters = inspect.signature(method).parameters.values()
            bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
            line = f"- **`{name}{inspect.Signature(bare)}`**"
            lines.append(f"{line}: {_prose(method.__doc__)}" if method.__doc__ else line)
    return "\n".join(lines)


def example(path):
    """Without its opening comment, since the page says the same."""
    _, tables = (ROOT / path).read_text().split("\n\n", 1)
    return f"```toml\n{tables}```"


PARTS = {"options": options, "commands": commands, "routes": routes, "methods": methods}


def current(page):
    """The page's text, with each generated part as the code has it now."""

    def part(found):
        opening, name, closing = found.groups()
        return f"{opening}\n{PARTS[name]() if name in PARTS else example(name)}\n\n{closing}"

    return _PART.sub(part, page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current(page))
