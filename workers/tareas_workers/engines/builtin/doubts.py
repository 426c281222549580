"""If an agent's success is in doubt, ask it directly. Small models then admit what they left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tareas.operations.runs.endings import Ending
from tareas.records import Step
from tareas_workers.engines.builtin import non_answers
from tareas_workers.engines.builtin.verdict import only_errors, stopped_step
from tareas_workers.model import Reply, Turn
from tareas_workers.tools.finish import outcome_in, verdict_in

# How a model that will not call `finish` says that the work was not done.
_ADMISSION = re.compile(
    r"""\A\W*failed\b|"outcome"\W+failed"|finish with failed"""
    r"|\bI(['’]m| am| was)? (unable|not able|cannot|can['’]t|could not|couldn['’]t|do(n['’]t| not) have)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Doubt:
    question: str
    cause: str
    words_suffice: bool = False
    """Nothing went wrong, so a model that never calls a tool can still write a poem."""


# A small model does what a question names last, so each ends with the answer that claims no success.
NOTHING_RUN = Doubt(
    """\
Before your answer is sent: you ran nothing, so you have read nothing and changed nothing.
If the task asks for words alone, such as a reminder or a poem, call finish with done.
Otherwise do the work now with your tools, or call finish with failed.""",
    "The agent ran nothing",
    words_suffice=True,
)
NOTHING_WORKED = Doubt(
    """\
Before your answer is sent: nothing that you ran or called has worked.
Unless that error is itself what the task asked you to find out (then use done), call finish with failed.""",
    "Nothing that the agent tried worked",
)
STEP_STOPPED = Doubt(
    """\
Before your answer is sent: one of your steps was stopped. Do not try it again.
Unless the whole task was carried out without that step (then use done), call finish with failed.""",
    "One of the agent's steps was stopped",
)


def doubt_about(
    acts: Sequence[Step], tries: Sequence[Step], turns: Sequence[Turn], *, was_given_text: bool
) -> Doubt | None:
    if stopped_step(acts):
        # The run fails whatever the agent would say.
        return None
    if only_errors(tries) or (
        not tries and any(turn.remark == non_answers.CALL_AS_TEXT.correction for turn in turns)
    ):
        return NOTHING_WORKED
    if not acts:
        return None if was_given_text else NOTHING_RUN
    if acts[-1].status in ("refused", "interrupted") or any(step.status == "denied" for step in acts):
        return STEP_STOPPED
    return None


@dataclass(frozen=True)
class Claim:
    """A success that holds only once the agent has answered the doubt's question."""

    ending: Ending
    doubt: Doubt

    def settled_by(self, reply: Reply) -> Ending | None:
        """None if the agent has gone back to work instead."""
        outcome, verdict = outcome_in(reply), verdict_in(reply, last_call=False)
        if verdict and verdict.status == "failed":
            return replace(verdict, output=self.ending.output)
        if outcome == "done" or (verdict and self.ending.quiet):
            return self.ending
        if reply.calls and not verdict:
            return None
        if _ADMISSION.search(reply.text):
            return Ending("failed", "The agent reported a failure.", self.ending.output, cause="agent")
        if self.doubt.words_suffice and not reply.cut_off and not non_answers.mistake_in(reply, ()):
            return self.ending
        reason = f"{self.doubt.cause}, and when asked it did not confirm that the task was done."
        return Ending("failed", reason, self.ending.output)

    def unasked(self, obstacle: Ending) -> Ending:
        reason = f"{self.doubt.cause}, and it could not be asked whether the task was done."
        failure = Ending("failed", obstacle.reason, self.ending.output, cause=obstacle.cause)
        return failure.remarking(reason)
