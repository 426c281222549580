"""Which slots a calendar leaves."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import tareas
from tareas.schedules import Calendar, parse
from tareas.task.definition import define

MADRID = ZoneInfo("Europe/Madrid")
NOW = datetime(2027, 6, 2, 10, 7, tzinfo=UTC)
TASK = {"name": "task", "schedule": "daily", "prompt": "Hello"}


@pytest.mark.parametrize(
    ("text", "calendar", "expected"),
    [
        ("daily at 23:30", {"ends": "2027-06-03"}, "2027-06-02 23:30, 2027-06-03 23:30"),
        ("daily", {"ends": "2027-06-03"}, "2027-06-03"),
        ("business days", {"holidays": "IL"}, "2027-06-03, 2027-06-06, 2027-06-07"),
        ("días hábiles", {"holidays": "SA", "starts": "2027-07-01"}, "2027-07-01, 2027-07-04, 2027-07-05"),
        ("weekdays", {"holidays": "IL"}, "2027-06-03, 2027-06-04, 2027-06-07"),
        ("last business day of the month", {"holidays": "IL"}, "2027-06-30, 2027-07-29, 2027-08-31"),
        ("first business day of the month", {"holidays": "SA"}, "2027-07-01, 2027-08-01, 2027-09-01"),
        ("5:30 de la noche", {}, "2027-06-02 17:30"),
        ("daily at 1 and 5 at night", {}, "2027-06-03 01:00, 2027-06-03 05:00, 2027-06-04 01:00"),
        ("9 tomorrow morning", {}, "2027-06-03 09:00"),
        ("7 tomorrow evening", {}, "2027-06-03 19:00"),
        ("10 minutos a partir de ahora", {}, "2027-06-02 12:17"),
        ("daily at 9am", {"ends": "2027-06-04T07:00+00:00"}, "2027-06-03 09:00, 2027-06-04 09:00"),
        ("daily", {"starts": "2027-07-01", "max_runs": 2}, "2027-07-01, 2027-07-02"),
        ("daily", {"starts": "2027-12-05", "holidays": "ES"}, "2027-12-05, 2027-12-07, 2027-12-09"),
        ("daily", {"starts": "2028-05-01", "holidays": "ES-MD"}, "2028-05-03, 2028-05-04, 2028-05-05"),
        ("every 12h", {"skip_dates": ("2027-06-03",)}, "2027-06-04, 2027-06-04 12:00, 2027-06-05"),
        ("every 45m", {"starts": "2027-07-01T09:00", "max_runs": 2}, "2027-07-01 09:00, 2027-07-01 09:45"),
        ("every 3 days", {"starts": "2027-07-01"}, "2027-07-01, 2027-07-04, 2027-07-07"),
        ("every 2 weeks on monday", {"starts": "2027-06-14"}, "2027-06-14, 2027-06-28, 2027-07-12"),
        ("every 2 weeks on monday", {"starts": "2027-05-31"}, "2027-06-14, 2027-06-28, 2027-07-12"),
        ("every 5 months", {"starts": "2027-07-31"}, "2027-07-31, 2027-12-31, 2028-05-31"),
        (
            "last business day of the month",
            {"skip_dates": ("2027-06-30",)},
            "2027-06-29, 2027-07-30, 2027-08-31",
        ),
        ("0 0 LW * *", {"starts": "2027-12-01", "holidays": "US"}, "2027-12-30, 2028-01-31, 2028-02-29"),
        ("0 0 1W * *", {"starts": "2027-11-01", "holidays": "ES"}, "2027-11-02, 2027-12-01, 2028-01-03"),
    ],
)
def test_the_slots_of_a_calendar_forwards_and_backwards(text, calendar, expected):
    slots = [datetime.fromisoformat(local).replace(tzinfo=MADRID) for local in expected.split(", ")]
    assert tareas.preview(text, timezone=MADRID.key, after=NOW, count=3, **calendar).next == slots
    schedule = parse(text, MADRID, NOW, Calendar(**calendar))
    assert [schedule.last_until(slot) for slot in slots] == slots
    assert [schedule.last_until(slot - timedelta(seconds=1)) for slot in slots[1:]] == slots[:-1]


@pytest.mark.parametrize(
    ("text", "calendar"), [("every december 25", {"holidays": "US"}), ("daily", {"ends": "2020-01-01"})]
)
def test_a_calendar_that_leaves_nothing_says_so(text, calendar):
    seen = tareas.preview(text, after=NOW, **calendar)
    assert (seen.next, "It will not run" in seen.warnings[0]) == ([], True)


def test_values_are_stored_in_one_spelling_and_not_at_all_by_default():
    typed = {"starts": date(2030, 1, 5), "ends": " 2030/2/1 9:00", "holidays": "es_md"}
    assert define(TASK | typed | {"skip_dates": "2030-1-7, 2030-01-06 2030-01-06"}).calendar() == Calendar(
        "2030-01-05", "2030-02-01T09:00", None, ("2030-01-06", "2030-01-07"), "ES-MD"
    )
    assert define(TASK | {"skip_dates": []}).written() == TASK


@pytest.mark.parametrize(
    ("calendar", "cause"),
    [
        ({"starts": "tomorrow"}, "starts: expected a date"),
        ({"ends": "2030-02-30"}, "not a real date"),
        ({"ends": "9999-12-31"}, "1970 to 2999"),
        ({"max_runs": 0}, "max_runs"),
        ({"max_runs": True}, "max_runs"),
        ({"skip_dates": ["2030-01-01T09:00"]}, "whole days"),
        ({"skip_dates": ["2030-01-01"] * 1001}, "limit is 1,000"),
        ({"holidays": "XX"}, "no country"),
        ({"holidays": "ES-ZZ"}, "Use one of AN"),
        ({"holidays": True}, "country code"),
    ],
)
def test_bad_values_are_refused_by_a_task_and_by_preview(calendar, cause):
    with pytest.raises(tareas.TareasError, match=cause):
        define(TASK | calendar)
    with pytest.raises(tareas.ScheduleError, match=cause):
        tareas.preview("daily", **calendar)


def test_a_manual_task_is_warned_only_of_the_options_that_do_nothing_for_it():
    assert tareas.preview("manual", starts="2090-01-01", ends="2091-01-01").warnings == ()
    assert "a manual task has none" in tareas.preview("manual", holidays="ES").warnings[0]


def test_business_days_follow_an_edit_of_the_country(site):
    task = site.create(schedule="business days at 9am", holidays="ES")
    assert [task.cron, site.scheduler.edit(task, holidays="IL").cron] == ["0 9 * * 1-5", "0 9 * * 0-4"]
