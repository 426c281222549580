"""English vocabulary."""

from tareas.schedules.phrases import words
from tareas.schedules.phrases.words import Entry, Kind, PartOfDay, counted, plain

_ONES = "one,two,three,four,five,six,seven,eight,nine"
_TEENS = "ten,eleven,twelve,thirteen,fourteen,fifteen,sixteen,seventeen,eighteen,nineteen"
_TENS = list(counted(Kind.NUMBER, 2, "twenty,thirty,forty,fifty,sixty,seventy,eighty,ninety"))
_FIRSTS = "first,second,third,fourth,fifth,sixth,seventh,eighth,ninth"
_TENTHS = "tenth,eleventh,twelfth,thirteenth,fourteenth,fifteenth,sixteenth,seventeenth,eighteenth,nineteenth"

VOCABULARY: list[Entry] = [
    *counted(Kind.NUMBER, 0, f"zero,{_ONES},{_TEENS}"),
    *((name, Kind.NUMBER, tens * 10) for name, _, tens in _TENS),
    *(
        (f"{name} {one}|{name}-{one}", Kind.NUMBER, tens * 10 + ones)
        for name, _, tens in _TENS
        for one, _, ones in counted(Kind.NUMBER, 1, _ONES)
    ),
    *counted(Kind.ORDINAL, 1, f"{_FIRSTS},{_TENTHS},twentieth"),
    *((f"twenty {nth}|twenty-{nth}", kind, n) for nth, kind, n in counted(Kind.ORDINAL, 21, _FIRSTS)),
    *counted(Kind.ORDINAL, 30, "thirtieth,thirty first|thirty-first"),
    ("last|final", Kind.ORDINAL, words.LAST),
    *counted(Kind.FRACTION, 1, "quarter|a quarter,half|a half,three quarters"),
    ("second|seconds|sec|secs", Kind.UNIT, words.SECOND),
    ("minute|minutes", Kind.UNIT, words.MINUTE),
    ("hour|hours", Kind.UNIT, words.HOUR),
    ("day|days", Kind.UNIT, words.DAY),
    ("week|weeks|w|wk|wks", Kind.UNIT, words.WEEK),
    ("fortnight|fortnights", Kind.UNIT, 2 * words.WEEK),
    ("month|months|mo|mos", Kind.UNIT, words.MONTH),
    ("year|years|y|yr|yrs", Kind.UNIT, words.YEAR),
    ("minutely", Kind.ADVERB, words.MINUTE),
    ("half-hourly|half hourly|every half-hour", Kind.ADVERB, 30 * words.MINUTE),
    ("hourly", Kind.ADVERB, words.HOUR),
    ("daily|everyday|every day of the week|every day of the month", Kind.ADVERB, words.DAY),
    ("weekly", Kind.ADVERB, words.WEEK),
    ("fortnightly", Kind.ADVERB, 2 * words.WEEK),
    ("monthly", Kind.ADVERB, words.MONTH),
    ("quarterly|every quarter|each quarter", Kind.ADVERB, 3 * words.MONTH),
    ("yearly|annually|annual", Kind.ADVERB, words.YEAR),
    ("semiannually|semi-annually|semiannual|semi-annual|half-yearly", Kind.ADVERB, 6 * words.MONTH),
    ("every quarter hour|every quarter-hour|every quarter of an hour", Kind.ADVERB, 15 * words.MINUTE),
    ("alternate days", Kind.EVERY_OTHER, words.DAY),
    ("alternate weeks", Kind.EVERY_OTHER, words.WEEK),
    ("alternate months", Kind.EVERY_OTHER, words.MONTH),
    *counted(Kind.TIMES_PER, 1, "once,twice,thrice"),
    plain(Kind.TIMES_PER, "times|x"),
    *counted(
        Kind.WEEKDAY,
        0,
        "sunday|sun,monday|mon,tuesday|tue|tues,wednesday|wed|weds,thursday|thu|thur|thurs,"
        "friday|fri,saturday|sat",
    ),
    *counted(Kind.WEEKDAYS, 0, "sundays,mondays,tuesdays,wednesdays,thursdays,fridays,saturdays"),
    ("workday|workdays|work day|work days", Kind.DAY_SET, words.BUSINESS_DAYS),
    ("business day|business days|working day|working days", Kind.DAY_SET, words.BUSINESS_DAYS),
    ("weekday|weekdays|week day|week days|m-f|mtwtf|mtwthf|mtwrf", Kind.DAY_SET, words.WORKDAYS),
    ("mwf|m/w/f|m-w-f|m,w,f", Kind.DAY_SET, 0b0101010),
    ("tth|tuth|t/th|tu/th", Kind.DAY_SET, 0b0010100),
    ("weeknight|weeknights|week night|week nights", Kind.NIGHT_SET, words.WORKDAYS),
    ("weekend|weekends|weekend day|weekend days", Kind.DAY_SET, words.WEEKEND),
    *counted(
        Kind.MONTH_NAME,
        1,
        "january|jan,february|feb,march|mar,april|apr,may,june|jun,july|jul,august|aug,"
        "september|sep|sept,october|oct,november|nov,december|dec",
    ),
    ("start|beginning", Kind.MONTH_EDGE, 1),
    ("end", Kind.MONTH_EDGE, words.LAST),
    *counted(
        Kind.RELATIVE_DAY,
        -2,
        "day before yesterday|the day before yesterday,yesterday,today,tomorrow|tmrw|tmr|tmw,"
        "day after tomorrow|the day after tomorrow",
    ),
    *counted(Kind.RELATIVE_NIGHT, -1, "last night,tonight|tonite"),
    *counted(Kind.RELATIVE_WEEK, 0, "this week,next week"),
    *counted(Kind.RELATIVE_MONTH, 0, "this month,next month"),
    ("midnight", Kind.NAMED_HOUR, 0),
    ("noon|midday", Kind.NAMED_HOUR, 12),
    ("morning|in the morning", Kind.DAY_PART, PartOfDay.MORNING),
    ("afternoon|in the afternoon", Kind.DAY_PART, PartOfDay.AFTERNOON),
    ("evening|in the evening", Kind.DAY_PART, PartOfDay.EVENING),
    ("night|at night|in the night", Kind.DAY_PART, PartOfDay.NIGHT),
    ("mornings", Kind.EACH_DAY_PART, PartOfDay.MORNING),
    ("afternoons", Kind.EACH_DAY_PART, PartOfDay.AFTERNOON),
    ("evenings", Kind.EACH_DAY_PART, PartOfDay.EVENING),
    ("nights|nightly", Kind.EACH_DAY_PART, PartOfDay.NIGHT),
    plain(Kind.EVERY, "every|each|every single"),
    plain(Kind.OTHER, "other|alternate"),
    plain(Kind.PER, "a|an|per"),
    plain(Kind.ONE, "a|an"),
    plain(Kind.IN, "in|after"),
    plain(Kind.DURING, "in|during|only in"),
    plain(Kind.FROM_NOW, "from now|from today|later|hence"),
    plain(Kind.AGO, "ago"),
    plain(Kind.NOW, "now|right now"),
    plain(Kind.AT, "at"),
    plain(Kind.ON, "on|only on"),
    plain(Kind.ONLY, "only on"),
    plain(Kind.THE, "the"),
    plain(Kind.OF, "of"),
    plain(Kind.AND, "and"),
    plain(Kind.FROM, "from"),
    plain(Kind.TO, "to|through|thru|until|till"),
    plain(Kind.BETWEEN, "between"),
    plain(Kind.LATER_THAN, "after"),
    plain(Kind.EARLIER_THAN, "before"),
    plain(Kind.EXCEPT, "except|except for|excluding|but|but not"),
    plain(Kind.THIS, "this|this coming|coming|the coming|upcoming"),
    plain(Kind.NEXT, "next"),
    plain(Kind.PAST, "past|after"),
    plain(Kind.BEFORE, "to|before|till"),
    plain(Kind.SHARP, "o'clock|oclock|o clock|sharp"),
    plain(Kind.ON_THE_HOUR, "on the hour|at the top of the hour"),
    ("on the half hour|on the half-hour|at the half hour|at the bottom of the hour", Kind.ON_THE_HOUR, 30),
]

# Words that people do write, and that have no one safe reading.
HINTS = {
    "biweekly|bi|bimonthly|biannually|biannual|semimonthly|semiweekly": (
        'can mean two things. Write "every 2 weeks", "every 2 months" or "mondays and thursdays".'
    ),
    "utc|gmt|z|est|edt|cst|cdt|mst|mdt|pst|pdt|cet|cest|bst|ist|et|pt|eastern|pacific|europe|america": (
        'looks like a time zone. Leave it out and set the task\'s timezone, such as "Europe/Madrid".'
    ),
    "holiday|holidays|christmas|easter|thanksgiving": words.USE_HOLIDAYS,
    "starting|starts|started|begins|commencing|since|effective|onwards": words.USE_STARTS,
    "ending|ends|stopping|stop|expires|expiring|til|for": words.USE_ENDS,
    "occurrences|repetitions|most|max": words.USE_MAX_RUNS,
    "skip|skipping": words.USE_SKIP_DATES,
    "never|none|off|disabled|manual|manually|demand|webhook": words.USE_MANUAL,
    "when|if|unless": "is a condition that a clock cannot know. Put it in a precheck.",
    "around|about|approximately|roughly|few|several|couple": 'is not exact. Write "at 9am" or "in 2h", say.',
    "business|office|working": 'names no exact hours. Write "every hour from 9am to 5pm on weekdays".',
    "mid|middle|midmonth": 'names no exact day or time. Give one, as in "monthly on the 15th at 9am".',
    "ms|millisecond|milliseconds": 'is too short. The smallest unit is a second, as in "1s".',
}
