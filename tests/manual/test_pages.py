"""The manual matches the code, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from tareas.config.loading import VARIABLES
from tareas.config.settings import Tables
from tareas.rules.anywhere import first_named
from tareas.rules.matching import match
from tests.manual.generating import PAGES, ROOT, command_line, current

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def rows(page):
    lines = (ROOT / "docs/reference" / page).read_text().splitlines()
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| `")]


def spelled(default):
    """None for a default that the page gives in words."""
    if default is None or default == ():
        return None
    return f"{default:g}" if isinstance(default, float) else str(default).lower()


@each_page
def test_the_generated_parts_are_current(page):
    assert page.read_text() == current(page), "Run `make docs`."


def test_every_command_that_is_shown_exists_with_its_flags():
    code = re.findall(r"```sh\n.*?```|`tareas [^`]+`", "\n".join(map(Path.read_text, PAGES)), re.DOTALL)
    shown = re.findall(r"(?:^|`|\| )tareas ([^`|#\n]+)", "\n".join(code), re.MULTILINE)
    assert len(shown) > 100
    root = command_line()
    for line in shown:
        command, words = root, re.sub(r"\".*?\"|'.*?'", "", line).split()
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        flags = {"--help", *(flag for each in command.params for flag in each.opts + each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= flags, line


def test_every_setting_is_listed_with_its_variable_and_default():
    listed = {(row[0], row[1]): row[2:4] for row in rows("configuration.md")}
    variables = {place: variable for variable, place in VARIABLES.items()}
    tables = {name: f.default for name, f in Tables.model_fields.items() if isinstance(f.default, BaseModel)}
    for table, defaults in tables.items():
        for key, default in defaults:
            if key not in ("tasks", "agents"):
                assert listed[table, key][0] == variables.get((table, key), "")
                assert spelled(default) in (None, listed[table, key][1]), key


@each_page
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"({page.relative_to(ROOT)})" not in readme] == ["README.md"]


def rule_examples(heading):
    """The code in each cell of the table with that second column."""
    table = (
        (ROOT / "docs/reference/approvals.md").read_text().split(f"| Rule | {heading} |")[1].split("\n\n")[0]
    )
    return [[re.findall("`(.*?)`", cell) for cell in row.split("|")[1:-1]] for row in table.splitlines()[2:]]


def test_the_examples_of_always_ask_are_true():
    examples = rule_examples("Also stops")
    assert len(examples) == 6
    for [rule], commands in examples:
        assert {first_named([rule], command) for command in commands} == {rule}


def test_the_examples_of_rules_are_true():
    examples = rule_examples("Runs")
    assert len(examples) == 6
    for [rule], [runs], [asks] in examples:
        assert (match([rule], runs).rules, match([rule], asks).rules) == ((rule,), ())
