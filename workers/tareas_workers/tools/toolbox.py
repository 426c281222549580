"""Answers the agent's calls. Each answer is made from the journal, so a resumed run gives the same one."""

import json
from contextlib import suppress
from typing import Self

from tareas.records import Step
from tareas.records.permits import request_line
from tareas.text import clip
from tareas.text.cut_output import parts_of
from tareas.text.times import moment
from tareas_workers.effects.commands import Commands
from tareas_workers.effects.gate import Proposal
from tareas_workers.model import Call, Reply, Tool
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.tools import BUILT_IN, FINISH, LOAD_SKILL, REMEMBER, SCHEDULER
from tareas_workers.tools.ask import ASK
from tareas_workers.tools.built_in import BadCallError, Use
from tareas_workers.tools.mcp_tools import RESULT_LIMIT, McpTools
from tareas_workers.tools.read_output import pointer_to
from tareas_workers.tools.remember import may_remember
from tareas_workers.tools.terminal import RAN_READ_ONLY, READ_ONLY, TERMINAL_UNDER_GRANT

_LOOK_AHEAD = 40
_REFUSALS_TOLD = 10
_HOW_TO_ASK = "If the task needs more than its requests cover, use fetch, and a person will be asked."


class Toolbox:
    def __init__(self, attempt: Attempt, commands: Commands) -> None:
        self._attempt, self._commands = attempt, commands
        self.servers = McpTools(attempt, commands.mask)
        named = {*attempt.options.tools} - {*self.servers.names}
        # It is how the agent asks for what `requests` leaves out.
        named |= {"fetch"} if attempt.options.secrets else set()
        named |= {LOAD_SKILL.name} if attempt.options.skills else set()
        self._own = {
            tool.name: tool for tool in BUILT_IN if not tool.optional or (tool.group or tool.name) in named
        }
        if attempt.run.scheduling:
            self._own = {SCHEDULER.name: SCHEDULER, FINISH.name: FINISH}
        elif not may_remember(attempt):
            del self._own[REMEMBER.name]
        self.acts: list[Step] = []
        self.tries: list[Step] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.servers.close()

    def tools(self, *, read_only: bool = False) -> list[Tool]:
        """`read_only`: the conversation began under that grant. Its tools must not change later."""
        own = self._own | ({TERMINAL_UNDER_GRANT.name: TERMINAL_UNDER_GRANT} if read_only else {})
        return [*(own | {tool.name: tool for tool in self.servers.tools()}).values()]

    def answer(self, place: StepKey, reply: Reply) -> str:
        call, step = reply.calls[place.position - 1], self._attempt.steps.get(place)
        if step is None:
            try:
                step = self._act(place, call, reply)
            except BadCallError as error:
                text = clip(f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False)}", RESULT_LIMIT)
                step = self._attempt.record(place, "tool", "refused", text, str(error))
        own = self._own.get(call.tool)
        if own not in (FINISH, REMEMBER, LOAD_SKILL) and step.kind != "question":
            self.tries.append(step)
        if step.permit or (
            own.acts if own else self.servers.may_offer(call.tool) or "command" in (call.arguments or {})
        ):
            self.acts.append(step)
        if step.status == "timeout":
            self._attempt.check_time()
        return _told(step, self._attempt.run.timezone)

    def _act(self, place: StepKey, call: Call, reply: Reply) -> Step:
        if reply.cut_off:
            raise BadCallError("Your reply was cut off before its end. Send a shorter one.")
        if call.arguments is None:
            raise BadCallError("The arguments were not a JSON object.")
        # A server's tool keeps its name against a built-in one that came later.
        if self.servers.offers(call.tool):
            return self.servers.call(place, call.tool, call.arguments, self._proposals_after(place, reply))
        if own := self._own.get(call.tool):
            later = self._proposals_after(place, reply) if own.propose else ()
            return own.handle(Use(self._attempt, self._commands, place, call.arguments, later))
        raise BadCallError(f"There is no such tool. You have: {', '.join(t.name for t in self.tools())}.")

    def _proposals_after(self, place: StepKey, reply: Reply) -> list[Proposal]:
        found = []
        for position, call in enumerate(reply.calls[place.position :][:_LOOK_AHEAD], place.position + 1):
            there, own = StepKey(place.number, position), self._own.get(call.tool)
            if own is ASK:
                # The gate refuses what follows a question.
                break
            if call.arguments is not None and self.servers.offers(call.tool):
                found.append(self.servers.proposal(there, call.tool, call.arguments))
            elif call.arguments is not None and own and own.propose:
                with suppress(BadCallError):
                    found.append(own.propose(Use(self._attempt, self._commands, there, call.arguments)))
        return found


def _refusals_in(step: Step) -> list[str]:
    refused = [clip(request_line(request), 600) for request in step.secret_requests if request.refusal]
    more = [f"{len(refused) - _REFUSALS_TOLD} more were refused."] if len(refused) > _REFUSALS_TOLD else []
    return [*refused[:_REFUSALS_TOLD], *more, _HOW_TO_ASK] if refused else []


def _told(step: Step, timezone: str) -> str:
    output = step.output or ""
    if step.kind == "question" and step.status != "refused":
        said = "They answered" if step.status == "done" else "They declined to answer"
        return f"{said}, {moment(step.started_at, timezone)}{f': {output}' if output else '.'}"
    if step.status == "denied":
        return f"Denied by a person, and not run. {f'Their reason: {output}' if output else ''}".strip()
    if step.status == "refused":
        return f"Not run. {output}"
    if step.kind == "note":
        return "Noted."
    lines = []
    if step.permit == "approval":
        # After a long wait the time in the instructions is stale.
        lines.append(f"Approved, and run {moment(step.started_at, timezone)}.")
    if step.status == "timeout":
        lines.append("Timed out, and was stopped. It may have taken effect in part.")
    elif step.status != "done":
        lines.append(
            "Interrupted: its outcome is unknown, and it may have taken effect in part or in full. "
            "It will not be run again; check the state instead."
        )
    elif step.kind not in ("tool", "edit"):
        lines.append(f"Exit status {step.exit_code}.")
    elif step.exit_code:
        output = f"The tool reported an error: {output}"
    if step.read_only:
        # A grant that came during the run is not in the instructions, which must stay as they were.
        lines.append(f"It ran read-only. {READ_ONLY}" if step.permit == "approval" else RAN_READ_ONLY)
    if step.limit_passed:
        lines.append(f"It was ended, since it {step.limit_passed}.")
    if step.hosts_refused and step.kind != "tool":
        refused = ", ".join(step.hosts_refused)
        lines.append(f"The task's hosts do not let it reach {refused}. Do not look for another way there.")
    if step.kind != "tool":
        lines += _refusals_in(step)
    if step.left_running:
        lines.append("It left processes in the background, which were ended. None outlives its command.")
    if len(parts_of(step.output or "")) > 1:
        lines.append(f"The output is cut. {pointer_to(StepKey(step.number, step.position))}")
    return "\n".join([*lines, output]).strip()
