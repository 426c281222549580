"""Choosing a recipe, and answering its questions."""

import secrets
from collections.abc import Mapping
from dataclasses import replace

from starlette.responses import Response

from tareas.errors import ConflictError, InputError
from tareas.operations.tasks import drafts
from tareas.task.engines import engine_of
from tareas.web.pages import editor, recipes
from tareas.web.pages.recipes import RECIPES, Recipe
from tareas.web.pages.task_preview import Preview, preview_of
from tareas.web.pages.visit import Visit, status_of


def listing(visit: Visit) -> Response:
    return visit.page("editor/recipes.html", recipes=RECIPES)


def show(visit: Visit) -> Response:
    recipe = recipes.named(visit.id)
    return _form(visit, recipe, recipe.first_answers())


def send(visit: Visit) -> Response:
    recipe = recipes.named(visit.id)
    draft, wrong = recipe.draft(visit.form)
    if visit.query("preview"):
        return visit.page("editor/preview.html", preview=_preview(visit, recipe, visit.form))
    if visit.query("all"):
        return editor.opened_with(visit, draft)
    if wrong:
        return _form(visit, recipe, visit.form, 400)
    try:
        return editor.create_or_try(visit, draft)
    except (InputError, ConflictError) as error:
        return _form(visit, recipe, visit.form, status_of(error), str(error))


def _preview(visit: Visit, recipe: Recipe, answers: Mapping[str, str]) -> Preview:
    draft, wrong = recipe.draft(answers)
    found = preview_of(visit, None, draft, editor.key_of(visit), wrong)
    # A reminder such as "find the keys" is meant as words, though it looks like a command.
    needless = list(engine_of(recipe.texts["model"] or None).warnings_about(draft.texts["prompt"]))
    return replace(found, warnings=[each for each in found.warnings if each not in needless])


def _form(
    visit: Visit, recipe: Recipe, answers: Mapping[str, str], status: int = 200, error: str | None = None
) -> Response:
    preview = _preview(visit, recipe, answers)
    asks_model = not recipe.texts["model"] and bool(answers.get("model") or drafts.lacks_model(visit.ctx))
    asked = ["name", "schedule", *(each.name for each in recipe.questions), *["model"] * asks_model]
    faults = {name: fault for name, fault in preview.at_fields.items() if name in asked and status != 200}
    return visit.page(
        "editor/recipe.html",
        status,
        recipe=recipe,
        asks_model=asks_model,
        key=secrets.token_hex() if status == 409 else editor.key_of(visit),
        texts={name: answers.get(name, "") for name in asked},
        error=None if faults else error,
        faults=faults,
        preview=preview.beside(faults),
    )
