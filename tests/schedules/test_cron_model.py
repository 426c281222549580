"""Cron against two references: a minute-by-minute model of Debian cron, and croniter used whole."""

from datetime import UTC, date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from croniter import CroniterBadDateError, croniter
from hypothesis import assume, given, seed, settings
from hypothesis import strategies as st

from tareas.schedules import load

MINUTE = timedelta(minutes=1)
# Changes at midnight, of half an hour, of two hours, at a quarter to the hour, and with negative summer time.
ZONES = [
    "Europe/Madrid",
    "America/New_York",
    "America/Santiago",
    "America/Havana",
    "America/Nuuk",
    "Africa/Cairo",
    "Australia/Lord_Howe",
    "Pacific/Chatham",
    "Antarctica/Troll",
    "Europe/Dublin",
]


@st.composite
def term(draw, low, high, likely=None):
    """A term and the values it names, worked out without the code under test."""
    value = st.integers(low, high) | st.sampled_from(likely or [low, high])
    whole = list(range(low, high + 1))
    shape, step = draw(st.sampled_from(["value", "value", "range", "star"])), draw(st.integers(1, 4))
    if shape == "value":
        single = draw(value)
        return str(single), {single}
    if shape == "star":
        text, values = "*", whole
    else:
        first, last = draw(value), draw(value)
        text, values = f"{first}-{last}", (whole * 2)[first - low :][: (last - first) % len(whole) + 1]
    return (text if step == 1 else f"{text}/{step}"), set(values[::step])


def field(low, high, likely=None):
    terms = st.lists(term(low, high, likely), min_size=1, max_size=2)
    return terms.map(lambda ts: (",".join(text for text, _ in ts), set().union(*(vs for _, vs in ts))))


def star_or_field(low, high):
    return st.just(("*", set(range(low, high + 1)))) | field(low, high)


@cache
def clock_changes(zone_name):
    zone, start = ZoneInfo(zone_name), datetime(2025, 1, 1, tzinfo=UTC)
    hours = [start + timedelta(hours=hour) for hour in range(365 * 24)]
    offsets = [hour.astimezone(zone).utcoffset() for hour in hours]
    return [hour for hour, old, new in zip(hours[1:], offsets, offsets[1:], strict=False) if old != new]


def debian_slots(fields, zone, start, end):
    (minute, minutes), (hour, hours), (day, days), (weekday, weekdays) = fields

    def matches(wall):
        by_day, by_weekday = wall.day in days, wall.isoweekday() % 7 in weekdays
        both = day.startswith("*") or weekday.startswith("*")
        on_day = (by_day and by_weekday) if both else (by_day or by_weekday)
        return on_day and wall.hour in hours and wall.minute in minutes

    slots, seen = [], start.astimezone(zone).replace(tzinfo=None)
    for elapsed in range(1, (end - start) // MINUTE + 1):
        instant = start + elapsed * MINUTE
        wall = instant.astimezone(zone).replace(tzinfo=None)
        if minute.startswith("*") or hour.startswith("*"):
            due = matches(wall)
        else:
            due = any(matches(seen + step * MINUTE) for step in range(1, (wall - seen) // MINUTE + 1))
        seen = max(seen, wall)
        if due:
            slots.append(instant)
    return slots


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(
    fields=st.tuples(
        field(0, 59, [0, 15, 30, 45]),
        field(0, 23, [23, 0, 1, 2, 3]),
        star_or_field(1, 31),
        star_or_field(0, 6),
    ),
    zone_name=st.sampled_from(ZONES),
    which=st.integers(0, 1),
    second=st.sampled_from([0, 1, 59]),
)
def test_slots_around_a_clock_change_are_debian_crons(fields, zone_name, which, second):
    change = clock_changes(zone_name)[which]
    start, end = change - timedelta(hours=6), change + timedelta(hours=6)
    expected = debian_slots(fields, ZoneInfo(zone_name), start, end)
    minute, hour, day, weekday = (text for text, _ in fields)
    schedule = load(f"cron {minute} {hour} {day} * {weekday}", zone_name)

    probes = [start + timedelta(minutes=m, seconds=second) for m in range(0, 720, 10)] + expected[::7]
    for probe in probes:
        following, latest = schedule.next_after(probe), schedule.last_until(probe)
        assert (following if following <= end else None) == min(
            (s for s in expected if s > probe), default=None
        )
        assert (latest if latest > start else None) == max((s for s in expected if s <= probe), default=None)


def without_equal_ranges(fields):
    terms = [term.split("/")[0].split("-") for text in fields for term in text.split(",")]
    return all(len(set(ends)) == len(ends) for ends in terms)


@seed(2)
@settings(max_examples=150, deadline=None, database=None)
@given(
    fields=st.tuples(
        field(0, 59), field(0, 23), star_or_field(1, 31), star_or_field(1, 12), star_or_field(0, 6)
    ),
    start=st.datetimes(datetime(2020, 1, 1), datetime(2110, 1, 1)),  # noqa: DTZ001
)
def test_joining_cached_terms_agrees_with_croniter_on_the_whole_expression(fields, start):
    texts = [text for text, _ in fields]
    assume(without_equal_ranges(texts))
    # croniter takes a list with a star in it for a plain star, wherever the star is.
    assume(all(text == "*" or "*" not in text.split(",") for text in texts))
    expression, start = " ".join(texts), start.replace(second=30, tzinfo=UTC)

    def reference(step):
        try:
            return step(croniter(expression, start, implement_cron_bug=True), datetime)
        except CroniterBadDateError:
            return None

    schedule = load(f"cron {expression}", "UTC")
    assert schedule.next_after(start) == reference(croniter.get_next)
    assert schedule.last_until(start) == reference(croniter.get_prev)


def test_a_date_decades_away_is_found_in_both_directions():
    leap_sundays = load("cron 0 0 29 2 */7", "UTC")
    earlier, later = datetime(2088, 2, 29, tzinfo=UTC), datetime(2128, 2, 29, tzinfo=UTC)
    assert leap_sundays.next_after(earlier) == later
    assert leap_sundays.last_until(later - MINUTE) == earlier


def test_special_days_match_the_calendar_in_both_directions():
    days = [date(2027, 1, 1) + timedelta(days=n) for n in range(3 * 365 + 1)]
    months = [
        [day for day in days if (day.year, day.month) == (y, m)]
        for y, m in sorted({(d.year, d.month) for d in days})
    ]
    picks = {
        "L * *": lambda month: month[-1:],
        "31 * *": lambda month: month[30:],
        "30 * *": lambda month: month[29:30],
        "1W * *": lambda month: [day for day in month if day.weekday() < 5][:1],
        "LW * *": lambda month: [day for day in month if day.weekday() < 5][-1:],
        "* * 5L": lambda month: [day for day in month if day.weekday() == 4][-1:],
        "* * 7#5": lambda month: [day for day in month if day.weekday() == 6][4:],
    }
    for text, pick in picks.items():
        slots = [datetime(d.year, d.month, d.day, 9, tzinfo=UTC) for month in months for d in pick(month)]
        schedule = load(f"cron 0 9 {text}", "UTC")
        assert [schedule.next_after(slot) for slot in slots[:-1]] == slots[1:], text
        assert [schedule.last_until(slot - MINUTE) for slot in slots[1:]] == slots[:-1], text
