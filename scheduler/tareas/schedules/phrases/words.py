"""What a word can mean. Each language maps its spellings to these; the grammar sees only meanings."""

from collections.abc import Iterator
from enum import Enum, IntEnum, auto

SECOND, MINUTE, HOUR, DAY, WEEK = 1, 60, 3600, 86400, 604800
# As units these two only stand for calendar months; their length in seconds is never used.
MONTH, YEAR = 30 * DAY, 360 * DAY
LAST = -1
# Sets of weekdays are bit masks, with Sunday in bit 0 as in cron.
WORKDAYS, WEEKEND = 0b0111110, 0b1000001
# These depend on the country, so the reader works out their days.
BUSINESS_DAYS = 1 << 7


class Kind(Enum):
    # Figures, found by shape.
    INSTANT = auto()
    DATE = auto()
    LOCAL_DATE = auto()  # "25/10"
    CLOCK = auto()
    MINUTE_MARK = auto()
    DECIMAL = auto()
    # Words with a value.
    NUMBER = auto()
    ORDINAL = auto()
    FRACTION = auto()  # in quarters
    UNIT = auto()
    ADVERB = auto()  # "hourly": the period
    EVERY_OTHER = auto()  # "dia por medio": the unit
    TIMES_PER = auto()  # "twice"
    WEEKDAY = auto()
    WEEKDAYS = auto()  # plural, so it repeats
    DAY_SET = auto()
    NIGHT_SET = auto()  # "weeknights"
    MONTH_NAME = auto()
    MONTH_EDGE = auto()  # "end", as a day of the month
    RELATIVE_DAY = auto()
    RELATIVE_NIGHT = auto()
    RELATIVE_WEEK = auto()
    RELATIVE_MONTH = auto()
    NAMED_HOUR = auto()
    DAY_PART = auto()
    EACH_DAY_PART = auto()  # "nightly"
    # Words that give the structure.
    EVERY = auto()
    ALL_THE = auto()  # "todos los 15" is a day of the month, and "cada 15" lacks a unit
    OTHER = auto()
    PER = auto()
    ONE = auto()
    IN = auto()
    DURING = auto()
    FROM_NOW = auto()
    AGO = auto()
    AGO_BEFORE = auto()
    NOW = auto()
    AT = auto()
    ON = auto()
    ONLY = auto()  # "only on tuesday" is each Tuesday
    THE = auto()
    THE_HOUR = auto()  # "las" is never the article of a day
    THE_PLURAL = auto()
    OF = auto()
    AND = auto()
    COMMA = auto()
    FROM = auto()
    TO = auto()
    BETWEEN = auto()
    LATER_THAN = auto()
    EARLIER_THAN = auto()
    EXCEPT = auto()
    THIS = auto()
    NEXT = auto()
    PREVIOUS = auto()
    PAST = auto()  # "ten past nine"
    BEFORE = auto()  # "ten to nine"
    PLUS = auto()  # "nueve y diez"
    MINUS = auto()  # "nueve menos diez"
    SHARP = auto()
    ON_THE_HOUR = auto()  # the minute


class PartOfDay(IntEnum):
    AM = auto()
    PM = auto()
    DAWN = auto()
    MORNING = auto()
    MORNING_TO_NOON = auto()
    MIDDAY = auto()
    AFTERNOON = auto()
    EVENING = auto()
    NIGHT = auto()


# Spellings are separated by "|".
Entry = tuple[str, Kind, int]


def plain(kind: Kind, spellings: str) -> Entry:
    return spellings, kind, 0


def counted(kind: Kind, first: int, spellings: str) -> Iterator[Entry]:
    """Entries for consecutive values, separated by commas."""
    for value, spelling in enumerate(spellings.split(","), first):
        yield spelling, kind, value


# What to do instead, for the parts of a calendar. Each follows the words that it is about.
USE_STARTS = (
    'sets a start. Leave it out and set the option starts, such as "2030-01-15"; an end goes in ends.'
)
USE_ENDS = 'sets an end. Leave it out and set the option ends, such as "2030-01-15", or max_runs.'
USE_MAX_RUNS = "limits the number of runs. Leave it out and set the option max_runs."
USE_SKIP_DATES = 'leaves out dates. Take it away and set the option skip_dates, such as "2030-12-24".'
USE_HOLIDAYS = (
    "depends on the place. To skip holidays, leave it out and set the option holidays, "
    'such as "US" or "ES-MD", or skip_dates.'
)
USE_MANUAL = 'names no time. For a task that runs only when it is started, write "manual".'

SHARED: list[Entry] = [
    ("s", Kind.UNIT, SECOND),
    ("m|min|mins", Kind.UNIT, MINUTE),
    ("h|hr|hrs|hs", Kind.UNIT, HOUR),
    ("d", Kind.UNIT, DAY),
    ("am|a.m|a. m", Kind.DAY_PART, PartOfDay.AM),
    ("pm|p.m|p. m", Kind.DAY_PART, PartOfDay.PM),
    plain(Kind.AT, "@"),
    plain(Kind.AND, "&|+"),
    plain(Kind.COMMA, ",|/|;"),
    plain(Kind.TO, "-"),
]
