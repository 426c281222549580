"""Which date a time around midnight falls on, and which half of the day a time in a list is in."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tareas import ScheduleError
from tareas.schedules import PastError, parse, parse_moment

MADRID = ZoneInfo("Europe/Madrid")
WEDNESDAY = datetime(2027, 6, 2, 10, 7, tzinfo=UTC)


def read(text):
    return parse(text, MADRID, WEDNESDAY)


def local(text):
    return datetime.fromisoformat(text).replace(tzinfo=MADRID)


@pytest.mark.parametrize(
    ("text", "run"),
    [
        ("el viernes a las 12 de la noche", "2027-06-05 00:00"),
        ("el viernes por la noche a las 12", "2027-06-05 00:00"),
        ("el 10 de junio a las 12 y media de la noche", "2027-06-11 00:30"),
        ("el 31 de diciembre a las 12 de la noche", "2028-01-01 00:00"),
        ("this friday at 1 at night", "2027-06-05 01:00"),
        ("tomorrow at 1 at night", "2027-06-04 01:00"),
        ("in 3 days at 2 at night", "2027-06-06 02:00"),
        ("friday at 12 at night", "2027-06-05 00:00"),
        ("every other friday at 1 at night", "2027-06-05 01:00"),
    ],
)
def test_the_small_hours_of_a_night_are_on_the_next_date_with_a_warning(text, run):
    schedule = read(text)
    assert schedule.next_after(WEDNESDAY) == local(run)
    assert any("the day after the one named" in warning for warning in schedule.warnings)


@pytest.mark.parametrize(
    ("text", "run"),
    [
        ("today at midnight", "2027-06-03 00:00"),
        ("hoy a medianoche", "2027-06-03 00:00"),
        ("today at 12 midnight", "2027-06-03 00:00"),
        ("today at quarter to midnight", "2027-06-02 23:45"),
        ("today at 1 at night", "2027-06-03 01:00"),
        ("at 1 at night", "2027-06-03 01:00"),
        ("tomorrow at 24:00", "2027-06-04 00:00"),
        ("2027-06-30 24:00", "2027-07-01 00:00"),
        ("mañana a las 12 menos cuarto de la noche", "2027-06-03 23:45"),
        ("mañana a la 1 de la madrugada", "2027-06-03 01:00"),
    ],
)
def test_a_plain_time_near_midnight_has_no_warning(text, run):
    schedule = read(text)
    assert (schedule.next_after(WEDNESDAY), schedule.warnings) == (local(run), ())


@pytest.mark.parametrize(
    ("text", "cron"),
    [
        ("los viernes a las 12 de la noche", "0 0 * * 6"),
        ("every friday night at 1", "0 1 * * 6"),
        ("saturdays at 1 and 2 at night", "0 1,2 * * 0"),
        ("weeknights at 1", "0 1 * * 2-6"),
        ("every night except friday at 1", "0 1 * * 0-5"),
        ("fridays at 24:00", "0 0 * * 6"),
        ("fridays at midnight", "0 0 * * 5"),
        ("el 15 de cada mes a las 12 de la noche", "0 0 16 * *"),
        ("cada 10 de junio a las 12 de la noche", "0 0 11 6 *"),
        ("last day of the month at 24:00", "0 0 1 * *"),
        ("every hour from 1 to 3 at night on fridays", "0 1-3 * * 6"),
        ("every hour from 10 to 2 at night", "0 0-2,22,23 * * *"),
        ("every 6h from 0:00 to 24:00", "0 0,6,12,18 * * *"),
        ("hourly at 24 on fridays", "24 * * * 5"),
    ],
)
def test_repeating_days_follow_their_night(text, cron):
    assert read(text).cron == cron


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fridays at 11 and 1 at night", "fall on different days"),
        ("fridays at 9am and 24:00", "fall on different days"),
        ("first friday of the month at 1 at night", "another week or month"),
        ("el 30 de cada mes a las 12 de la noche", "another week or month"),
        ("fridays in june at 1 at night", "another week or month"),
        ("quarterly on the last day at 24:00", "another week or month"),
        ("daily at 24:30", 'Write "0:30"'),
        ("daily at 24pm", "does not fit"),
        ("cada día a las 9 y 24", "one time or two"),
        ("tuesday july 5 at 1 at night", "2027-07-05 is not that day"),
    ],
)
def test_refusal(text, cause):
    with pytest.raises(ScheduleError, match=cause):
        read(text)


@pytest.mark.parametrize("text", ["today", "today at 00:00", "today at 12am"])
def test_the_start_of_today_is_still_past(text):
    with pytest.raises(PastError):
        read(text)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [("today at midnight", "2027-06-02 00:00"), ("monday at 1 at night", "2027-06-01 01:00")],
)
def test_moment(text, meaning):
    assert parse_moment(text, MADRID, WEDNESDAY) == local(meaning)


@pytest.mark.parametrize(
    ("text", "cron", "warning"),
    [
        ("todos los días a las 8 y a las 10 de la noche", "0 20,22 * * *", "8:00 is read as 20:00"),
        ("todos los días a las 11 y a las 12 de la noche", "0 0,23 * * *", "11:00 is read as 23:00"),
        ("daily at 6:00 and 10:00pm", "0 18,22 * * *", 'write "06:00"'),
        ("mondays at 2 and 4pm", "0 14,16 * * 1", "2:00 is read as 14:00"),
        ("hourly from 9 to 11pm", "0 21-23 * * *", "9:00 is read as 21:00"),
        ("daily at 12 and 3am", "0 0,3 * * *", "12:00 is read as 00:00"),
    ],
)
def test_a_borrowed_part_of_the_day_is_reported(text, cron, warning):
    schedule = read(text)
    (given,) = schedule.warnings
    assert schedule.cron == cron
    assert warning in given


@pytest.mark.parametrize(
    "times", ["at 06:00 and 10pm", "at 9 and 5pm", "at 6 and 10am", "at 12 and 3pm", "at 6pm and 10pm"]
)
def test_a_list_read_as_written_has_no_warning(times):
    assert read(f"daily {times}").warnings == ()
