"""One start of an outside agent, as the run's thread sees it: every wait has a limit, every fault a cause."""

import asyncio
import math
import subprocess
from collections.abc import Coroutine
from concurrent.futures import wait
from contextlib import suppress
from typing import Any, TypeVar

from acp import RequestError

from tareas.config.outside_agents import OutsideAgent
from tareas.text import clip
from tareas_workers.engines.acp.link import AgentFault, AgentGone, Link
from tareas_workers.engines.acp.wall import Walled
from tareas_workers.event_loop import STOP_CHECK_SECS, shared_loop
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import Ended, Postponed, failed
from tareas_workers.sandbox.bubblewrap import unavailable
from tareas_workers.terminal import clock

T = TypeVar("T")

START_SECS = 120
STOP_SECS = 15
# For a run that was cancelled, or whose worker is stopping.
_HURRIED_SECS = 2
# Gemini CLI passes on its provider's status.
_NEEDS_LOGIN = (RequestError.auth_required().code, 401)


class Running:
    def __init__(self, attempt: Attempt, agent: OutsideAgent, walled: Walled, link: Link) -> None:
        self._attempt, self._agent, self._walled, self.link = attempt, agent, walled, link
        self._is_sound = True

    def until(self, work: Coroutine[Any, Any, T], *, starting: bool = False) -> T:
        future = asyncio.run_coroutine_threadsafe(work, shared_loop())
        deadline = clock() + START_SECS if starting else math.inf
        try:
            while not wait([future], STOP_CHECK_SECS).done:
                self._check(deadline)
            self.link.check()
            return future.result()
        except (AgentFault, AgentGone, RequestError) as error:
            self._is_sound = False
            if self._attempt.lease.has_lost(self._walled.hold):
                raise Postponed(
                    "Its worker lost touch with the database, so it resumes on the next."
                ) from None
            raise self._failure(error) from None
        finally:
            future.cancel()

    def stop_turn(self) -> bool:
        """True if it ended its turn in good order."""
        secs = _HURRIED_SECS if self._attempt.lease.stopped.is_set() else STOP_SECS
        return self._is_sound and _briefly(self.link.stop(), secs)

    def close(self) -> None:
        _briefly(self.link.close(), STOP_SECS)

    def _check(self, deadline: float) -> None:
        attempt, limits = self._attempt, self._walled.limits
        self.link.check()
        if attempt.seconds_left <= 0:
            self._is_sound = False
            waited = (
                f"It reached its timeout of {attempt.options.timeout} while waiting for {self._agent.name}."
            )
            raise self._failed(waited)
        if attempt.lease.stopped.is_set():
            attempt.before_a_step()
        limits.enforce()
        if limits.exceeded:
            raise AgentFault(limits.exceeded)
        if clock() > deadline:
            raise AgentFault(f"did not start within {START_SECS} seconds")

    def _failure(self, error: AgentFault | AgentGone | RequestError) -> Ended:
        name, process = self._agent.name, self._walled.process
        if isinstance(error, AgentFault):
            return self._failed(f"The agent {name} {error}.")
        if isinstance(error, RequestError):
            said = clip(" ".join(filter(None, [str(error), _details(error.data)])), 1000)
            if error.code in _NEEDS_LOGIN:
                # The command comes first, since a task's trouble shows only the beginning.
                advice = f"Sign in with `tareas connect {name}`, or give [acp.{name}] an API key in env."
                return self._failed(f"{advice} The agent said: {said}")
            # opencode gives an ended login no code of its own.
            advice = f"If its login has ended, run `tareas connect {name}`."
            return self._failed(f"The agent {name} failed. {advice} It said: {said}")
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        # Its last words come by another stream, which is still being read.
        _briefly(self.link.errors_ended.wait())
        said = "\n".join(self.link.errors).strip()
        if self._walled.tools is None:
            return failed(f"The agent {name} cannot start: {unavailable(said)}.")
        ended = (
            "closed its output" if process.returncode is None else f"exited with status {process.returncode}"
        )
        return self._failed(f"The agent {name} {self._walled.limits.exceeded or ended}.", said)

    def _failed(self, reason: str, said: str = "") -> Ended:
        refused = clip(", ".join(self._walled.proxy.refused), 300)
        kept = (
            refused
            and f"It was kept from {refused}. If it needs one, list it in [acp.{self._agent.name}] hosts."
        )
        return failed("\n".join(filter(None, [reason, kept])), said)


def _briefly(work: Coroutine[Any, Any, object], secs: float = _HURRIED_SECS) -> bool:
    future = asyncio.run_coroutine_threadsafe(work, shared_loop())
    wait([future], secs)
    return not future.cancel()


def _details(data: object) -> str:
    match data:
        case str(text) | {"details": str(text)} | {"message": str(text)}:
            return text
    return ""
