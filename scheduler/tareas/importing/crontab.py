"""A user's crontab, read as Debian's cron reads it, and with cronie's CRON_TZ."""

import os
import pwd
import re
from contextlib import suppress

from tareas.errors import InputError
from tareas.importing import crontab_commands, crontab_secrets, crontab_times
from tareas.importing.crontab_users import UserColumn
from tareas.importing.jobs import NO_TIMEOUT, Destination, Job, NoEquivalentError, Reading, refuse_too_many
from tareas.schedules import host_zone_name, zone_named
from tareas.task import variables
from tareas.task.engines.script import task_for
from tareas.text import quoted

_SETTING = re.compile(r"""("[^"=]*"|'[^'=]*'|[^\s=]++)\s*+=\s*(.*)""")
_ENTRY = re.compile(r"(@\S+|[\d*]\S*(?:\s+\S+){4})\s+(.+)")
_NAME_LENGTH = 60
_AS_CRON = {"overlap": "allow", "timeout": NO_TIMEOUT, "catch_up": "1m"}


def read(text: str, to: Destination) -> Reading:
    lines = ((number, line.strip()) for number, line in enumerate(re.split("[\r\n]", text), start=1))
    active = [(number, line) for number, line in lines if line and not line.startswith("#")]
    refuse_too_many(len(active), "jobs and variables")
    crontab = _Crontab(to, UserColumn(entry[2] for _, line in active if (entry := _ENTRY.fullmatch(line))))
    for number, line in active:
        try:
            crontab.take(f"line {number}", line)
        except InputError as error:
            crontab.reading.faults.append(f"line {number}: {error}")
    return crontab.reading


class _Crontab:
    def __init__(self, to: Destination, users: UserColumn) -> None:
        self.reading = Reading()
        self._to, self._users, self._host_zone = to, users, host_zone_name()
        self._zone: str | None = None
        self._names: dict[str, int] = {}
        self._variables = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}
        with suppress(KeyError):
            self._variables["LOGNAME"] = pwd.getpwuid(os.getuid()).pw_name

    def take(self, label: str, line: str) -> None:
        if setting := _SETTING.fullmatch(line):
            if loss := self._set(_unquoted(setting[1]), _unquoted(setting[2])):
                self.reading.warnings.append(f"{label}: {loss}")
        elif entry := _ENTRY.fullmatch(line):
            times = " ".join(entry[1].split())
            job = Job(label, [times, entry[2]])
            try:
                self._fill(job, times, entry[2])
            except NoEquivalentError as error:
                job.left_out = str(error)
            self.reading.jobs.append(job)
        else:
            # The line is not repeated: it may hold a secret.
            raise InputError("expected five time fields and a command, NAME=value, or a comment after #.")

    def _set(self, name: str, value: str) -> str | None:
        """Returns what is lost of the setting."""
        if name == "LOGNAME":
            return "LOGNAME is ignored, as cron ignores it."
        if fault := variables.fault_in(name, value):
            return f"the variable is left out: {fault}"
        if name not in self._variables and len(self._variables) >= variables.MOST_VARIABLES:
            raise InputError(f"a task has up to {variables.MOST_VARIABLES} variables, with cron's own three.")
        # Make a new dict, since the jobs on earlier lines still refer to the old one.
        self._variables = self._variables | {name: value}
        if name == "CRON_TZ":
            self._zone = zone_named(value).key if value else None
        elif name == "TZ" and not self._zone and value != self._to.timezone:
            return "as under cron, TZ reaches the commands and does not move their times. CRON_TZ does."
        elif name == "MAILTO" and value and value not in self._to.channels:
            return (
                f'no mail goes to {quoted(value)}. Messages go to the channel "default" until you set notify.'
            )
        elif name in ("MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING", "RANDOM_DELAY"):
            return f"{name} reaches the commands, and has no other effect."
        return None

    def _fill(self, job: Job, times: str, text: str) -> None:
        text, given = crontab_secrets.taken_out(text, self._variables)
        job.label += f" ({_name_of(text)})"
        schedule = crontab_times.schedule(times, job.losses, self._to.now)
        job.losses += self._users.check(text, given["PATH"])
        job.losses += crontab_commands.losses(text)
        if not self._zone and self._to.timezone != self._host_zone:
            job.losses.append(
                f"its times are read in {self._to.timezone}, the [scheduler] timezone. This host's cron uses "
                f"{self._host_zone}; CRON_TZ at the top of the file chooses."
            )
        # BASH_ENV goes to the job's shell only. Our outer shell is a bash too, and would run the file a
        # second time.
        command = crontab_commands.for_bash(text, given["SHELL"], given.get("BASH_ENV"))
        if "BASH_ENV" in given:
            given = {name: value for name, value in given.items() if name != "BASH_ENV"}
        if self._zone and self._zone != self._to.timezone:
            # CRON_TZ moves the times, and leaves the commands' clock alone.
            given = {"TZ": self._to.timezone} | given
        job.values = _AS_CRON | {
            "name": self._distinct(_name_of(text)),
            "schedule": schedule,
            "timezone": self._zone,
            **task_for(command),
            "workdir": given.get("HOME") or "~",
            "variables": given,
        }
        if (mail_to := given.get("MAILTO")) == "":
            job.values["notify"] = []
        elif mail_to in self._to.channels:
            job.values["notify"] = [mail_to]

    def _distinct(self, name: str) -> str:
        count = self._names[name] = self._names.get(name, 0) + 1
        return name if count == 1 else f"{name} ({count})"


def _unquoted(text: str) -> str:
    if text[:1] not in ("'", '"'):
        return text
    if text.find(text[0], 1) != len(text) - 1:
        raise InputError(
            "a value that starts with a quote must end at the matching one, with nothing after it."
        )
    return text[1:-1]


def _name_of(text: str) -> str:
    """The start of the command, without the variables that it sets, which may be secrets."""
    command = re.sub(r"""^(\w+=("[^"]*"|'[^']*'|\S)*+\s+)+""", "", crontab_commands.split(text[:1000])[0])
    name = " ".join(re.split(r"\s(?:[12&]?>|#)", command)[0].split()) or "cron job"
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1].rstrip() + "…"
