"""Runs the manual's examples, and more like them. A table's second heading says what its rows promise."""

import re
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import tareas
from tareas.schedules import parse, parse_moment

HERE = Path(__file__).parent
FILES = (HERE.parents[1] / "docs/reference/schedules.md", HERE / "cases/examples.txt")
PAGE = "\n".join(file.read_text(encoding="utf-8") for file in FILES)
MADRID = ZoneInfo("Europe/Madrid")
NOW = datetime(2027, 6, 2, 12, 7, tzinfo=MADRID)
TABLES = re.findall(r"^\| (?:Schedule|Moment) \| (.+) \|\n\|[-|]+\n((?:\|.+\n)+)", PAGE, re.MULTILINE)


def examples(heading):
    rows = [row.split("|") for title, body in TABLES if title == heading for row in body.splitlines()]
    return [(text, row[2].strip(" `")) for row in rows for text in re.findall("`(.+?)`", row[1])]


def preview(text, count=5):
    return tareas.preview(text, timezone=MADRID.key, after=NOW, count=count)


def instants(cell):
    return [datetime.fromisoformat(local).replace(tzinfo=MADRID) for local in cell.split(", ")]


def test_every_table_of_examples_is_one_that_is_run():
    headings = {"Cron", "Next runs", "Runs at", "Warning says", "Error says", "Means", "Stored as"}
    assert {title for title, _ in TABLES} == headings


@pytest.mark.parametrize(("text", "cron"), examples("Cron"))
def test_cron(text, cron):
    result = preview(text)
    assert (result.cron, result.warnings) == (cron, ())


@pytest.mark.parametrize(("text", "runs"), examples("Next runs"))
def test_next_runs(text, runs):
    assert preview(text, len(instants(runs))).next == instants(runs)


@pytest.mark.parametrize(("text", "run"), examples("Runs at"))
def test_single_run(text, run):
    assert preview(text).next == instants(run)


@pytest.mark.parametrize(("text", "warning"), examples("Warning says"))
def test_warning(text, warning):
    (given,) = preview(text).warnings
    assert warning in given


@pytest.mark.parametrize(("text", "error"), examples("Error says"))
def test_refusal(text, error):
    with pytest.raises(tareas.ScheduleError, match=re.escape(error)):
        preview(text)


@pytest.mark.parametrize(("text", "meaning"), examples("Means"))
def test_moment(text, meaning):
    assert [parse_moment(text, MADRID, NOW)] == instants(meaning)


@pytest.mark.parametrize(("text", "stored"), examples("Stored as"))
def test_stored_form(text, stored):
    assert parse(text, MADRID, NOW).dump() == stored
