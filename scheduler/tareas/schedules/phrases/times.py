"""The clauses about the time of day: "at 9am and 5pm", "at :15", "from 9 to 17"."""

import re
from functools import partial

from tareas.errors import ScheduleError
from tareas.schedules.phrases.phrase import Amount, Clock, Phrase
from tareas.schedules.phrases.reader import Reader
from tareas.schedules.phrases.words import DAY, HOUR, MINUTE, Kind, PartOfDay

_YEAR = re.compile(r"20\d\d")


def times(reader: Reader) -> Phrase | None:
    lead, first = reader.token().text, reader.position == 0
    after_night = reader.sees(Kind.RELATIVE_NIGHT, ahead=-1)
    article = reader.skip(Kind.THE_HOUR)
    announced = article or reader.skip(Kind.AT)
    if announced and not article:
        reader.skip(Kind.THE)
    start = reader.position
    clocks = reader.series(_clock, Kind.AT, Kind.THE)
    if not clocks:
        return None
    before_part = reader.sees(Kind.RELATIVE_NIGHT) or (
        reader.sees(Kind.THIS, Kind.RELATIVE_DAY) and reader.sees(Kind.DAY_PART, ahead=1)
    )
    bare = all(clock.bare for clock in clocks)
    # Without "at", "15" could be a day, and "2h" or "1.50" an interval.
    if bare and not announced and (reader.sees(Kind.UNIT, ahead=-1) or not (after_night or before_part)):
        return None
    # "las 24 horas" is all day long, and "en 2030" is a year.
    if bare and (
        (article and clocks[0].hour == 24) or (lead == "en" and _YEAR.fullmatch(reader.token(-1).text))
    ):
        return None
    if len(clocks) == 2:
        _refuse_minutes_or_list(reader, start, clocks)
    doubts: tuple[str, ...] = ()
    if lead == "en" and first and bare and clocks[0].lone:
        doubts = ('That is read as a time of day. For a delay, add its unit, as in "en 10 minutos".',)
    elif (
        article
        and reader.position - start == 3
        and clocks[0].minute > 0
        and reader.sees(Kind.NUMBER, ahead=-1)
    ):
        at = f"{clocks[0].hour}:{clocks[0].minute:02}"
        doubts = (f'That is read as one time of day, {at}. For days of the month, write "los días 5 y 10".',)
    return Phrase(
        times=tuple(clock._replace(bare=False) if article else clock for clock in clocks), doubts=doubts
    )


def every_time(reader: Reader) -> Phrase | None:
    """As in "every 7am" or "every noon". "every 1:30" and "every 15m after 9am" are intervals."""
    clocks = reader.series(partial(_clock, in_range=True), Kind.EVERY) if reader.skip(Kind.EVERY) else []
    if not clocks or not (clocks[-1].named or clocks[-1].part in (PartOfDay.AM, PartOfDay.PM)):
        return None
    return Phrase(times=tuple(clocks), every=Amount(days=1), period=DAY)


def after_and_before(reader: Reader) -> Phrase | None:
    """As in "after 10am and before 5pm", which includes its start and not its end."""
    ends: dict[Kind, Clock] = {}
    for _ in range(2):
        if ends:
            reader.skip(Kind.AND, Kind.COMMA)
        side = next((kind for kind in (Kind.LATER_THAN, Kind.EARLIER_THAN) if reader.skip(kind)), None)
        reader.skip(Kind.THE_HOUR)
        if side is None or side in ends or (clock := _clock(reader, in_range=True)) is None:
            return None
        ends[side] = clock
    last = ends[Kind.EARLIER_THAN]
    return Phrase(window=(ends[Kind.LATER_THAN], last._replace(minute=last.minute - 1)))


def window(reader: Reader) -> Phrase | None:
    between = reader.skip(Kind.BETWEEN)
    announced = between or reader.skip(Kind.FROM)
    reader.skip(Kind.THE)
    first = _clock(reader, in_range=True)
    if first is None or not (reader.skip(Kind.TO) or (between and reader.skip(Kind.AND))):
        return None
    dash = reader.token(-1).text == "-"
    reader.skip(Kind.THE)
    last = _clock(reader, in_range=True)
    # "ten to 9pm" is one time.
    if last is None or (first.bare and not (announced or dash)) or reader.sees(Kind.MONTH_NAME):
        return None
    if first.bare and last.bare and reader.sees(Kind.OF) and not reader.sees(Kind.WEEKDAY, ahead=1):
        return None
    return Phrase(window=(first, last))


def minutes(reader: Reader) -> Phrase | None:
    if marks := reader.series(lambda r: r.take(Kind.ON_THE_HOUR)):
        return Phrase(minutes=tuple(marks))
    reader.skip(Kind.AT, Kind.ON)
    reader.skip(Kind.THE, Kind.THE_PLURAL)
    if reader.sees(Kind.MINUTE_MARK):
        found = reader.series(lambda r: r.take(Kind.MINUTE_MARK), Kind.AT)
    elif reader.skip_unit(MINUTE):
        found = reader.series(lambda r: r.take(Kind.NUMBER))
    elif reader.skip(Kind.PLUS):
        found = reader.series(_quarters)
    else:
        found = reader.series(_minute_count)
        if not reader.skip(Kind.PAST):
            return None
        if reader.sees(Kind.THE) and reader.token(1).meanings.get(Kind.UNIT) == HOUR:
            reader.position += 2
    if any(minute > 59 for minute in found):
        raise ScheduleError(f"an hour has no minute {max(found)}. Use 0 to 59.")
    return Phrase(minutes=tuple(found)) if found else None


def day_part(reader: Reader) -> Phrase | None:
    if part := reader.take(Kind.EACH_DAY_PART):
        return Phrase(part=PartOfDay(part), repeats=True)
    if reader.position and reader.sees(Kind.THIS, ahead=1):
        reader.skip(Kind.OF)
    today = reader.skip(Kind.THIS)
    every = not today and reader.skip(Kind.EVERY)
    part = reader.take(Kind.DAY_PART)
    if part is None or part in (PartOfDay.AM, PartOfDay.PM):
        return None
    return Phrase(part=PartOfDay(part), relative_day=0 if today else None, repeats=every or None)


def _refuse_minutes_or_list(reader: Reader, start: int, clocks: list[Clock]) -> None:
    first, second = clocks
    joint, following = (reader.token(start + offset - reader.position) for offset in (1, 2))
    could_be_minutes = following.text in ("5", "10", "15", "20", "24") and not second.minute
    if first.bare and Kind.PLUS in joint.meanings and could_be_minutes:
        raise ScheduleError(
            f'"{first.hour} y {second.hour}" can be one time or two. '
            f'Write "{first.hour}:{second.hour:02}" or "a las {first.hour} y a las {second.hour}".'
        )


def _quarters(reader: Reader) -> int | None:
    quarters = reader.take(Kind.FRACTION)
    return None if quarters is None else quarters * 15


def _minute_count(reader: Reader) -> int | None:
    count = _quarters(reader) or reader.take(Kind.NUMBER)
    reader.skip_unit(MINUTE)
    return count


def _minutes_before_hour(reader: Reader) -> int | None:
    """The start of "half past 9" or "ten to 9"."""
    # "9 to 5" is a range of hours, so figures count as minutes only before "past" or "minutes".
    figures = reader.token().text.isdigit() and not reader.sees(Kind.UNIT, ahead=1)
    count = _minute_count(reader)
    if count is None or not 0 < count < 60:
        return None
    if reader.skip(Kind.PAST):
        return count
    return -count if not figures and count % 5 == 0 and reader.skip(Kind.BEFORE) else None


def _minutes_after_hour(reader: Reader) -> int | None:
    """The end of "9 y media" or "9 menos diez"."""
    if reader.skip(Kind.MINUS):
        count = _minute_count(reader)
        return -count if count and count < 60 else None
    if not reader.skip(Kind.PLUS):
        return None
    start, text = reader.position, reader.token().text
    count = _minute_count(reader)
    if count is None or count > 59:
        return None
    # Anything else after "y" is the next hour of a list, as in "a las 9 y 17".
    in_words = not text.isdigit() and count % 5 == 0
    named = reader.position - start == 2
    return count if named or in_words or count > 24 or text == "05" else None


def _clock(reader: Reader, *, in_range: bool = False) -> Clock | None:
    offset = None if in_range else reader.attempt(_minutes_before_hour)
    clock = _hour(reader)
    if clock is None:
        return None
    # In "entre las nueve y cinco" the "y" joins the two ends.
    if offset is None and not clock.minute and (not in_range or reader.sees(Kind.FRACTION, ahead=1)):
        offset = reader.attempt(_minutes_after_hour)
    if offset is not None:
        if clock.minute:
            return None
        clock = clock._replace(minute=offset, bare=False)
    sharp = reader.skip(Kind.SHARP)
    # A bare "mañana" after a time is tomorrow, not the morning.
    part = None if reader.sees(Kind.RELATIVE_DAY) else reader.take(Kind.DAY_PART)
    if part is not None:
        clock = clock._replace(part=PartOfDay(part), bare=False)
    elif clock.hour == 12 and not clock.minute and (named := reader.take(Kind.NAMED_HOUR)) is not None:
        clock = Clock(named, fixed=True, named=True)
    return clock._replace(bare=False) if reader.skip(Kind.SHARP) or sharp else clock


def _hour(reader: Reader) -> Clock | None:
    text = reader.token().text
    if (named := reader.take(Kind.NAMED_HOUR)) is not None:
        return Clock(named, fixed=True, named=True)
    if reader.skip(Kind.CLOCK):
        figures, bare = text.split(":"), False
    elif reader.skip(Kind.DECIMAL):
        figures, bare = text.split("."), True
        if len(figures[1]) != 2 or not figures[0]:
            return None
    elif (number := reader.take(Kind.NUMBER)) is not None:
        figures, bare = [text if text.isdigit() else str(number)], True
        if len(figures[0]) == 4 or (len(figures[0]) == 3 and reader.sees(Kind.DAY_PART)):
            figures = [text[:-2], text[-2:]]
        elif not text.isdigit() and reader.token().meanings.get(Kind.NUMBER, 0) >= 10:
            figures.append(str(reader.take(Kind.NUMBER)))
    else:
        return None
    if reader.skip_unit(HOUR):
        if len(figures) == 1 and reader.touches() and reader.token().text.isdigit():
            figures.append(reader.token().text)
            reader.skip(Kind.NUMBER)
    elif reader.sees(Kind.UNIT) or (bare and reader.sees(Kind.MONTH_NAME) and not reader.sees(Kind.WEEKDAY)):
        return None
    if any(len(figure) != 2 or int(figure) > 59 for figure in figures[1:]):
        if bare:
            return None
        raise ScheduleError(f'"{text}" is not a time. Minutes and seconds go from 00 to 59, as in "9:05".')
    hour, minute, second = (*map(int, figures), 0, 0)[:3]
    return Clock(hour, minute, second, fixed=figures[0].startswith("0"), bare=bare, lone=len(figures) == 1)
