"""Every option of a task, declared once."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from tareas.task import calendar_fields, fields
from tareas.task.options import Kind, Written, option
from tareas.task.variables import FrozenTable, Table
from tareas.task.watching import OnlyIfChanged

DEFAULT_QUEUE = "tareas"
PROMPT_LIMIT = 256 * 1024


def _within_prompt_limit(value: str) -> str:
    if (size := len(value.encode())) > PROMPT_LIMIT:
        raise ValueError(f"has {size:,} bytes; the limit is {PROMPT_LIMIT // 1024} KiB.")
    return value


LongText = Annotated[fields.Text, AfterValidator(_within_prompt_limit), Kind("TEXT", long=True)]
Command = Annotated[LongText, Kind("COMMAND", long=True)]


class OptionList(Written):
    model: fields.ModelName | None = option(
        None, "Model for this task, or script.", None, agents="listed", rules_key="models", ends_grants=True
    )
    fallback_models: fields.ModelNames | None = option(
        None,
        "Models to go on with, in order, when the model is down, unknown or out of credit.",
        "Models",
        agents="listed",
        rules_key="models",
        ends_grants=True,
    )
    effort: Literal["low", "medium", "high"] | None = option(
        None, "How hard the model thinks.", "Models", agents="open"
    )
    workdir: fields.Folder | None = option(
        None,
        "Folder that commands run in.",
        "Commands",
        agents="under",
        rules_key="workdirs",
        ends_grants=True,
        guard="while set",
    )
    env: fields.Variables = option(
        (),
        "Names of the worker's variables that commands get.",
        "Commands",
        agents="listed",
        ends_grants=True,
    )
    variables: Table = option(
        FrozenTable(),
        "Plain values for commands, each as NAME=value. Secrets go in env.",
        "Commands",
        ends_grants=True,
        guard="while set",
    )
    queue: fields.Label = option(
        DEFAULT_QUEUE,
        "Queue whose workers run the task.",
        "Commands",
        agents="listed",
        rules_key="queues",
        ends_grants=True,
        guard="while set",
    )
    overlap: Literal["skip", "queue", "allow"] = option(
        "skip", "What a slot does while the last run is unfinished.", "Timing", agents="open"
    )
    catch_up: fields.Duration | None = option(
        None, "Skip a slot that is later than this.", "Timing", agents="open"
    )
    jitter: fields.Duration | None = option(
        None, "Start up to this much after each slot.", "Timing", agents="open"
    )
    starts: calendar_fields.DateOrTime | None = option(
        None, "No slot before this date or time. An interval counts from it.", "Timing", agents="open"
    )
    ends: calendar_fields.DateOrTime | None = option(
        None, "No slot after this date or time. A date includes that day.", "Timing", agents="open"
    )
    max_runs: fields.Count | None = option(
        None,
        "End after so many scheduled runs. Skipped ones do not count.",
        "Timing",
        agents="open",
        guard="caps",
    )
    skip_dates: calendar_fields.Dates = option((), "Dates with no slots.", "Timing", agents="open")
    holidays: calendar_fields.Holidays | None = option(
        None,
        'Skip the public holidays of a country or region, such as "US" or "ES-MD".',
        "Timing",
        agents="open",
    )
    timeout: fields.Period = option("1h", "Longest working time of a run.", "Limits", agents="capped")
    max_steps: fields.Count = option(25, "Most model calls in a run.", "Limits", agents="capped")
    max_tokens: fields.Count = option(500_000, "Most tokens in a run.", "Limits", agents="capped")
    max_daily_tokens: fields.Count = option(2_000_000, "Most tokens in a UTC day.", "Limits", agents="capped")
    max_daily_cost: fields.Amount = option(5.0, "Most US dollars in a UTC day.", "Limits", agents="capped")
    approval_timeout: fields.Period = option(
        "1d", "How long a request waits for a person.", "Timing", agents="capped"
    )
    sandbox: bool = option(
        False,
        "Run commands under bubblewrap, with no network but for hosts.",
        "Permissions",
        agents="forced",
        ends_grants=True,
        guard="while set",
    )
    writes: Literal["direct", "on_success", "review", "none"] = option(
        "direct",
        "When a run's changes reach its folder. All but direct turn the sandbox on.",
        "Permissions",
        agents="forced",
        ends_grants=True,
        guard="ranked",
    )
    allow: fields.Rules = option(
        (),
        "Rules for commands that run unasked on an untrusted task.",
        "Permissions",
        agents="proposed",
        guard="permits",
    )
    always_ask: fields.Rules = option(
        (),
        "Rules for commands that wait for a person even on a trusted task.",
        "Permissions",
        agents="proposed",
        guard="restricts",
    )
    outside_sandbox: fields.Rules = option(
        (),
        "Rules for commands that leave the sandbox, each time with a person's approval.",
        "Permissions",
        agents="proposed",
        guard="permits",
    )
    hosts: fields.Hosts = option(
        (),
        "Hosts that the sandbox and fetch may reach.",
        "Permissions",
        agents="proposed",
        ends_grants=True,
        guard="confines",
    )
    secrets: fields.Variables = option(
        (), "Secrets that the sandbox can use but not read.", "Permissions", ends_grants=True, guard="permits"
    )
    requests: fields.Requests = option(
        (), "What may be sent to a secret's hosts.", "Permissions", ends_grants=True, guard="confines"
    )
    readable: fields.Paths = option(
        (),
        "Paths that a sandbox may read, besides the system and the working folder.",
        "Permissions",
        agents="proposed",
        ends_grants=True,
        guard="permits",
    )
    max_memory: fields.Memory | None = option(
        None, 'Most memory for each command, such as "2GB".', "Limits", guard="caps"
    )
    max_disk: fields.Disk | None = option(
        None, 'Most that a sandboxed run may write, such as "5GB".', "Limits", guard="caps"
    )
    tools: fields.Labels = option(
        (),
        "Further tools: scheduler, fetch, ask, attach, edit, search, or configured MCP servers.",
        "Commands",
        agents="listed",
        ends_grants=True,
    )
    skills: fields.Skills = option(
        (), "Folders with a SKILL.md that the agent may load, by name or path.", "Commands", ends_grants=True
    )
    precheck: Command | None = option(
        None,
        "Command run first: exit 0 goes on, 1 with no error skips the run.",
        "Commands",
        agents="open",
        guard="while set",
    )
    only_if_changed: OnlyIfChanged = option(
        False,
        "Skip the run if the precheck prints what it did at the last success.",
        "Commands",
        agents="open",
        guard="while set",
    )
    verify: Command | None = option(
        None, "Command run last: a non-zero exit fails the run.", "Commands", agents="open", guard="while set"
    )
    notify: fields.Labels | None = option(
        None, "Names of the channels that hear of the task.", "Messages", agents="open"
    )
    notify_on: Literal["always", "failure"] = option(
        "always", "Send every result, or only trouble.", "Messages", agents="open"
    )
    pause_after_failures: fields.Count | None = option(
        None, "Pause after so many failures in a row.", "Messages", agents="open", guard="caps"
    )
    expect_success_every: fields.Period | None = option(
        None, "Alert when nothing has succeeded for this long.", "Messages", agents="open"
    )
