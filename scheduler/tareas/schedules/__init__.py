"""Schedules: from the text that people write to the instants at which a task is due."""

# ruff: noqa: F401
# mypy: implicit-reexport
from tareas.schedules.calendars import Calendar, OnCalendar
from tareas.schedules.durations import format_duration
from tareas.schedules.manual import MANUAL
from tareas.schedules.parsing import parse, parse_duration, parse_moment
from tareas.schedules.preview import Preview, host_zone_name, preview
from tareas.schedules.schedule import PastError, Schedule
from tareas.schedules.stored import load
from tareas.schedules.zones import zone_named
