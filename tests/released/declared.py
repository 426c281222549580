"""What this version offers, in the lines of the list."""

import dataclasses
import inspect
import io
import re
from contextlib import redirect_stdout
from functools import reduce
from operator import getitem
from unittest import mock

from pydantic import BaseModel
from typer.core import TyperGroup

import tareas
from tareas.cli import main
from tareas.config import Settings
from tareas.config.loading import VARIABLES
from tareas.task.definition import Definition
from tests.released.listing import need
from tests.support.web import serving


def python():
    for name in tareas.__all__:
        yield from _named(f"python tareas.{name}", getattr(tareas, name))
    result = dataclasses.fields(tareas.preview("daily"))
    yield from (f"python tareas.preview: {field.name}" for field in result)


def _named(owner, thing):
    yield owner
    if inspect.isroutine(thing):
        yield from _parameters(owner, thing)
    elif not inspect.isclass(thing):
        return
    elif issubclass(thing, Exception):
        yield f"{owner}: {thing.__base__.__name__} is its base"
    elif issubclass(thing, BaseModel):
        yield from (f"{owner}: {name}" for name in thing.model_fields)
        properties = inspect.getmembers_static(thing, lambda member: isinstance(member, property))
        yield from (f"{owner}: {name}" for name, _ in properties if not hasattr(BaseModel, name))
    else:
        for name, member in inspect.getmembers(thing):
            if name in ("__enter__", "__exit__"):
                yield f"{owner}.{name}"
            elif not name.startswith("_"):
                yield from _named(f"{owner}.{name}", member)


def _parameters(owner, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters, start=1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        ending = need(each.default is each.empty)
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{owner}: {each.name} by keyword{ending}"
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{owner}: {each.name} in position {position}{ending}"
        if each.default is not each.empty:
            yield f"{owner}: {each.name} defaults to {each.default!r}"


def commands():
    with (
        mock.patch.object(TyperGroup, "main", autospec=True, side_effect=TyperGroup.main) as started,
        redirect_stdout(io.StringIO()),
    ):
        main(["--help"])
    return _command("command tareas", started.call_args.args[0])


def _command(owner, command):
    yield owner
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if each in arguments:
            names, takes = [f"argument {arguments.index(each) + 1}"], ""
        else:
            names, takes = each.opts + each.secondary_opts, "" if each.is_flag else " VALUE"
        yield from (f"{owner}: {name}{takes}{need(each.required)}" for name in names)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{owner} {name}", inner)


def config():
    schema = Settings.model_json_schema()
    for name in ("home", "config_path", "config_digest"):
        del schema["properties"][name]
    yield from _keys("config", schema)
    yield from _keys("config scheduler tasks", Definition.model_json_schema())


def _keys(owner, schema, document=None):
    """The names in a JSON Schema, at any depth. `document` is what a `$ref` points into."""
    document = document or schema
    if "$ref" in schema:
        schema = reduce(getitem, schema["$ref"].split("/")[1:], document)
    for name, field in schema.get("properties", {}).items():
        yield f"{owner}: {name}{need(name in schema.get('required', ()))}"
        yield from _keys(f"{owner} {name}", field, document)
    free = [schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]
    for inner in [*schema.get("anyOf", ()), *schema.get("oneOf", ()), schema.get("items"), *free]:
        if isinstance(inner, dict):
            yield from _keys(owner, inner, document)


def tool():
    return _keys("tool scheduler", tareas.TOOL_SCHEMA["parameters"])


def variables():
    return (f"variable for {'.'.join(key)}: {name}" for name, key in VARIABLES.items())


def routes(client):
    document = client.get("/openapi.json").raise_for_status().json()
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            yield (owner := f"route {method.upper()} {path}")
            for each in route.get("parameters", ()):
                if each["in"] != "path":
                    yield f"{owner}: {each['name']} in the {each['in']}{need(each.get('required'))}"
            if body := route.get("requestBody", {}).get("content", {}).get("application/json"):
                yield from _keys(f"{owner} body", body["schema"], document)


def metrics(client):
    page = client.get("/metrics").raise_for_status().text
    return (f"metric {name}: is a {kind}" for name, kind in re.findall(r"^# TYPE (\S+) (\w+)", page, re.M))


def offered(site):
    with serving(site) as web, web.client(web.token) as client:
        return {*python(), *commands(), *config(), *tool(), *variables(), *routes(client), *metrics(client)}
