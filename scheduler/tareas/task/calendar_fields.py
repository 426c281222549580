"""The kinds of value in a task's calendar."""

from typing import Annotated

from pydantic import BeforeValidator

from tareas.schedules.calendar_values import date_or_time, dates
from tareas.schedules.holidays import holiday_code
from tareas.task.options import Kind

DateOrTime = Annotated[
    str,
    BeforeValidator(date_or_time),
    Kind("DATE", dated=True, example='Such as "2030-01-15" or "2030-01-15T09:00".'),
]
Dates = Annotated[
    tuple[str, ...],
    BeforeValidator(dates),
    Kind("DATE,...", separator=",", dated=True, example='Such as "2030-12-24".'),
]
Holidays = Annotated[str, BeforeValidator(holiday_code), Kind("COUNTRY[-REGION]")]
