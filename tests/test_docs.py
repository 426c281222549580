"""The reference tables match the code, and links lead somewhere."""

import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from tareas.config.loading import VARIABLES
from tareas.config.settings import Tables
from tareas.rules.anywhere import first_named
from tareas.rules.matching import match
from tareas.task.definition import Definition

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def rows(page):
    lines = (ROOT / "docs" / page).read_text().splitlines()
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| `")]


def spelled(default):
    """None for a default that the page gives in words."""
    if default is None or default == ():
        return None
    return f"{default:g}" if isinstance(default, float) else str(default).lower()


def test_every_task_option_is_listed_with_its_default():
    listed = {row[0]: row[1] for row in rows("tasks.md")}
    for name, field in Definition.model_fields.items():
        if not field.is_required():
            assert spelled(field.default) in (None, listed[name]), name


def test_every_setting_is_listed_with_its_variable_and_default():
    listed = {(row[0], row[1]): row[2:4] for row in rows("configuration.md")}
    variables = {place: variable for variable, place in VARIABLES.items()}
    tables = {name: f.default for name, f in Tables.model_fields.items() if isinstance(f.default, BaseModel)}
    for table, defaults in tables.items():
        for key, default in defaults:
            if key not in ("tasks", "agents"):
                assert listed[table, key][0] == variables.get((table, key), "")
                assert spelled(default) in (None, listed[table, key][1]), key


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def rule_examples(heading):
    """The code in each cell of the table with that second column."""
    table = (ROOT / "docs/approvals.md").read_text().split(f"| Rule | {heading} |")[1].split("\n\n")[0]
    return [[re.findall("`(.*?)`", cell) for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]


def test_the_examples_of_always_ask_are_true():
    examples = rule_examples("Also stops")
    assert len(examples) == 6
    for [rule], commands, _ in examples:
        assert {first_named([rule], command) for command in commands} == {rule}


def test_the_examples_of_rules_are_true():
    examples = rule_examples("Runs")
    assert len(examples) == 6
    for [rule, *_], [runs], [asks] in examples:
        assert (match([rule], runs).rules, match([rule], asks).rules) == ((rule,), ())
