"""Answers the agent's calls. Each answer is made from the journal, so a resumed run gives the same one."""

import json
from typing import Any, Self

from tareas.agents import tool as scheduler
from tareas.agents.tool_schema import TOOL_SCHEMA
from tareas.operations.alert_policy import MEMORY_LIMIT
from tareas.operations.endings import Ending
from tareas.operations.timing import local
from tareas.records import Step
from tareas.text import clip
from tareas_workers.model import Call, Reply, Tool
from tareas_workers.runs import gate
from tareas_workers.runs.attempt import Attempt, Place
from tareas_workers.runs.commands import Commands
from tareas_workers.runs.mcp_tools import RESULT_LIMIT, McpTools
from tareas_workers.runs.tools import FINISH, REMEMBER, TERMINAL

_SCHEDULER = Tool(TOOL_SCHEMA["name"], TOOL_SCHEMA["description"], TOOL_SCHEMA["parameters"])


def verdict_in(reply: Reply) -> Ending | None:
    """The ending that a reply asks for, unless it also asks for something whose result it has not seen."""
    calls = [call for call in reply.calls if call.tool != REMEMBER.name]
    if len(calls) != 1 or calls[0].tool != FINISH.name:
        return None
    if any(call.tool == REMEMBER.name and _note_in(call) is None for call in reply.calls):
        return None
    arguments = calls[0].arguments or {}
    message = str(arguments.get("message") or reply.text).strip() or None
    if arguments.get("outcome") == "nothing_to_report":
        return Ending("succeeded", "Nothing to report.", message, quiet=True)
    if arguments.get("outcome") == "failed":
        return Ending("failed", f"The agent reported a failure: {message or 'it gave no reason.'}")
    return None


def _note_in(call: Call) -> str | None:
    note = (call.arguments or {}).get("note")
    return note if isinstance(note, str) and len(note) <= MEMORY_LIMIT else None


class Toolbox:
    def __init__(self, attempt: Attempt, commands: Commands) -> None:
        self._attempt, self._commands, self._mask = attempt, commands, commands.mask
        self._own = [
            TERMINAL,
            FINISH,
            REMEMBER,
            *([_SCHEDULER] if "scheduler" in attempt.options.tools else []),
        ]
        self._servers = McpTools(attempt, self._mask, taken={tool.name for tool in self._own})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._servers.close()

    def tools(self) -> list[Tool]:
        return [*self._own, *self._servers.tools()]

    def answer(self, place: Place, call: Call, *, cut_off: bool) -> str:
        step = self._attempt.steps.get(place)
        if step is None:
            step = self._act(place, call, cut_off)
        if step.status == "timeout":
            self._attempt.check_time()
        return _told(step, self._attempt.run.timezone)

    def _act(self, place: Place, call: Call, cut_off: bool) -> Step:
        arguments = call.arguments
        if cut_off:
            return self._refuse(place, call, "Your reply was cut off before its end. Send a shorter one.")
        if arguments is None:
            return self._refuse(place, call, "The arguments were not a JSON object.")
        if call.tool == TERMINAL.name:
            command, reason = arguments.get("command"), arguments.get("reason")
            if not isinstance(command, str) or not command.strip():
                return self._refuse(place, call, "command must be the text of a shell command.")
            return self._commands.run(place, "command", command, clip(str(reason), 2000) if reason else None)
        if call.tool == REMEMBER.name:
            if (note := _note_in(call)) is None:
                return self._refuse(place, call, f"note must be text of up to {MEMORY_LIMIT} characters.")
            return self._attempt.record(place, "note", "done", note, "")
        if call.tool == FINISH.name:
            rule = "outcome must be nothing_to_report or failed, and finish must come in a reply of its own."
            return self._refuse(place, call, f"{rule} To succeed, answer in plain text.")
        if call.tool == _SCHEDULER.name and _SCHEDULER in self._own:
            return self._schedule(place, arguments)
        if self._servers.offers(call.tool):
            return self._servers.call(place, call.tool, arguments)
        names = ", ".join(tool.name for tool in self.tools())
        return self._refuse(place, call, f"There is no such tool. You have: {names}.")

    def _refuse(self, place: Place, call: Call, cause: str) -> Step:
        text = clip(f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False)}", RESULT_LIMIT)
        return self._attempt.record(place, "tool", "refused", text, cause)

    def _schedule(self, place: Place, arguments: dict[str, Any]) -> Step:
        attempt = self._attempt
        text = f"scheduler {json.dumps(arguments, ensure_ascii=False, sort_keys=True)}"
        step = gate.admit(attempt, gate.Proposal(place, "tool", text, allowed_by_config=True), self._mask)
        if step.status != "started":
            return step
        answer = scheduler.call(attempt.ctx.acting_as(gate.actor_of(attempt.run)), arguments)
        output = clip(self._mask(json.dumps(answer, ensure_ascii=False)), 2 * RESULT_LIMIT)
        return attempt.close(step, "done", output, None if answer["ok"] else 1)


def _told(step: Step, timezone: str) -> str:
    output = step.output or ""
    if step.status == "denied":
        return f"Denied by a person, and not run. {f'Their reason: {output}' if output else ''}".strip()
    if step.status == "refused":
        return f"Not run. {output}"
    if step.status != "done":
        return (
            "Interrupted: its outcome is unknown, and it may have taken effect in part or in full. "
            f"It will not be run again; check the state instead.\n{output}"
        ).strip()
    if step.kind == "note":
        return "Noted."
    # After a long wait the time in the instructions is stale.
    approved = f"Approved, and run {local(step.started_at, timezone)}.\n" if step.permit == "approval" else ""
    if step.kind == "tool":
        return f"{approved}{'The tool reported an error: ' if step.exit_code else ''}{output}"
    return f"{approved}Exit status {step.exit_code}.\n{output}".strip()
