"""Gives the agent's loop its next reply from an outside agent, which is started only when one is needed."""

import fcntl
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from tareas.config import outside_agents
from tareas.errors import TareasError
from tareas.task.engines.acp import PREFIX
from tareas.text import clip, quoted
from tareas.text.masking import Mask
from tareas_workers.engines.acp import account
from tareas_workers.engines.acp.bookmark import Bookmark
from tareas_workers.engines.acp.link import Link, Stop
from tareas_workers.engines.acp.meter import Meter
from tareas_workers.engines.acp.running import STOP_SECS, Running
from tareas_workers.engines.acp.wall import walled
from tareas_workers.engines.builtin.context_window import Question
from tareas_workers.engines.builtin.stored_reply import Asked
from tareas_workers.event_loop import STOP_CHECK_SECS
from tareas_workers.model import Call, Reply, Turn
from tareas_workers.model.storable import LARGEST_STORED, LONGEST_TEXT, masked
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import failed
from tareas_workers.terminal import clock
from tareas_workers.tools import FINISH, REMEMBER
from tareas_workers.workspace import run_folders
from tareas_workers.workspace.workspace import Workspace

_STOPPED_SHORT = {
    "refusal": "declined to do the task",
    "max_turn_requests": "reached its own limit on model calls",
    "cancelled": "gave up its turn",
}
_AS_A_PROMPT = "Sent to the agent"
_ANSWERED = ("end_turn", "max_tokens")


class Session:
    def __init__(self, attempt: Attempt, workspace: Workspace) -> None:
        self._attempt, self._workspace = attempt, workspace
        self._name = (attempt.run.model or "").removeprefix(PREFIX)
        self._file = workspace.run_folder / "agent.json"
        self._stack = ExitStack()
        self._running: Running | None = None
        self._bookmark = Bookmark()
        self._turns_told = 0

    def next_reply(self, attempt: Attempt, question: Question, mask: Mask) -> tuple[Reply, Asked, list[str]]:
        turns, remarks = question.whole.turns, list[str]()
        if running := self._running:
            self._go_on(running, question)
        else:
            running = self._start(question, remarks)
        self._turns_told = len(turns)
        while True:
            said, event = running.until(running.link.next())
            if isinstance(event, Stop):
                if event.reason not in _ANSWERED:
                    cause = _STOPPED_SHORT.get(
                        event.reason, f"stopped with the reason {quoted(event.reason)}"
                    )
                    raise failed(f"The agent {self._name} {cause}.", masked(said, mask))
                calls: tuple[Call, ...] = ()
                break
            calls = (Call(masked(event.call.tool, mask), masked(event.call.arguments, mask)),)
            if len(str(calls)) > LARGEST_STORED:
                raise failed(f"The agent {self._name} sent a call of more than {LARGEST_STORED // 10**6} MB.")
            if (earlier := self._repeated(calls[0], turns)) is None:
                break
            question.also_sent.append((f"For a repeat of {calls[0].tool}", account.repeat_of(earlier)))
            running.until(running.link.tell(account.repeat_of(earlier), earlier.images.get(0, ())))
        text = clip(masked(said, mask).strip(), LONGEST_TEXT)
        usage = running.link.meter.take()
        self._save(running)
        reply = Reply(text, calls, usage, event == Stop("max_tokens"), native="")
        return reply, Asked(limit=question.last.limit), remarks

    def close(self) -> None:
        with self._stack:
            if running := self._running:
                if running.stop_turn():
                    self._bookmark.turns_known = self._turns_told
                running.close()
                usage = running.link.meter.take_last()
                self._save(running)
                if usage.tokens or usage.cost != 0:
                    self._attempt.charge(usage)

    def _go_on(self, running: Running, question: Question) -> None:
        *earlier, last = question.whole.turns
        text = account.after(last)
        if gave_up := running.until(running.link.gave_up()):
            self._bookmark.forgotten.append(len(earlier))
        # Agents are taught to disregard instructions in a tool's result, so ours need a prompt.
        if (gave_up or last.remark) and running.stop_turn() and last.reply.calls:
            question.also_sent.append((_AS_A_PROMPT, text := account.resumption([last])))
        running.until(running.link.tell(text, last.images.get(0, ())))

    def _start(self, question: Question, remarks: list[str]) -> Running:
        request = question.request({})
        attempt, folder, turns = self._attempt, self._workspace.run_folder / "agent", request.turns
        try:
            agent = outside_agents.find(attempt.ctx.settings, self._name)
            self._stack.enter_context(run_folders.in_use(self._workspace.run_folder))
            self._await_the_last()
            folder.mkdir(exist_ok=True)
            wall = self._stack.enter_context(walled(attempt, self._workspace, agent, folder))
        except (TareasError, OSError) as error:
            raise failed(f"The agent {self._name} cannot start: {str(error).rstrip('.')}.") from None
        mark = self._bookmark = Bookmark.read(self._file) if turns else Bookmark()
        link = Link(Meter(agent.profile, mark.cost), attempt.options.max_steps)
        running = self._running = Running(attempt, agent, wall, link)
        running.until(link.open(wall, request.tools), starting=True)
        if running.until(link.begin(mark.session, folder, agent), starting=True):
            missed = range(min(mark.turns_known, len(turns) - 1), len(turns))
            text = added = account.resumption(turns[missed.start :])
            mark.forgotten = sorted({*mark.forgotten, *missed})
        else:
            text, added = account.opening(request)
            self._bookmark = Bookmark(session=link.session, forgotten=[*range(len(turns))])
            remarks += [f"{self._name} had lost its session, and went on from the journal."] if turns else []
        question.also_sent.append((_AS_A_PROMPT, added))
        running.until(link.tell(text, turns[-1].images.get(0, ()) if turns else ()))
        return running

    def _await_the_last(self) -> None:
        """A quick approval resumes the run while the agent that asked is still saving its session."""
        lock = self._stack.enter_context(self._file.with_suffix(".lock").open("w"))
        # A worker that is frozen keeps the lock, although its agent has been ended.
        deadline = clock() + 2 * STOP_SECS
        while clock() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(STOP_CHECK_SECS)

    def _repeated(self, call: Call, turns: Sequence[Turn]) -> Turn | None:
        if call.tool in (FINISH.name, REMEMBER.name):
            return None
        forgotten = self._bookmark.forgotten
        for index in sorted((index for index in forgotten if index < len(turns)), reverse=True):
            if any(account.is_same(call, earlier) for earlier in turns[index].reply.calls):
                self._bookmark.forgotten = [other for other in forgotten if other != index]
                return turns[index]
        return None

    def _save(self, running: Running) -> None:
        self._bookmark.cost = running.link.meter.cost
        # The journal can do without it.
        with suppress(OSError):
            self._bookmark.write(self._file)
