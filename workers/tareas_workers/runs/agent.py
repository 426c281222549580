"""The agent's loop: a reply, then each of its calls in order, until there is an answer."""

from collections import Counter
from dataclasses import replace
from itertools import count

from tareas.operations.endings import Ending
from tareas.text import counted
from tareas_workers.model import Reply, Turn
from tareas_workers.runs import caps, stored_reply
from tareas_workers.runs.asking import ask_and_journal
from tareas_workers.runs.attempt import Attempt, Place
from tareas_workers.runs.commands import Commands
from tareas_workers.runs.early_exits import failed
from tareas_workers.runs.instructions import write_preamble
from tareas_workers.runs.toolbox import Toolbox, verdict_in
from tareas_workers.runs.tools import REMEMBER


def converse(attempt: Attempt, commands: Commands, model: str, precheck: str | None) -> tuple[Ending, int]:
    """Returns the ending, and the number of the last step."""
    # Written once and then replayed, since providers cache and sign a conversation by its beginning.
    first = attempt.replies.get(1)
    preamble = stored_reply.preamble_in(first) if first else write_preamble(attempt, commands, precheck)
    turns: list[Turn] = []
    with Toolbox(attempt, commands) as toolbox:
        for number in count(1):
            if stored := attempt.replies.get(number):
                reply = stored_reply.load(stored, attempt.steps[Place(number, 0)].text)
            else:
                reply = ask_and_journal(attempt, model, preamble, turns, toolbox, commands.mask)
            ending = verdict_in(reply) if reply.calls else _answer(reply, turns)
            if ending is None and number + 1 not in attempt.replies:
                # Nobody should be asked to approve a command whose result the model will never read.
                caps.check_run(attempt, replies=number)
            results = [
                toolbox.answer(Place(number, position), call, cut_off=reply.cut_off)
                for position, call in enumerate(reply.calls, 1)
                if ending is None or call.tool == REMEMBER.name
            ]
            if ending:
                return _with_journal(attempt, ending), number
            turns.append(Turn(reply, tuple(results)))
    raise AssertionError


def _answer(reply: Reply, turns: list[Turn]) -> Ending:
    if reply.cut_off:
        raise failed("The provider cut the model's answer off before its end.", reply.text)
    texts = [reply.text]
    # Models often give their answer together with the note, and then have little or nothing to add.
    if turns and all(call.tool == REMEMBER.name for call in turns[-1].reply.calls):
        texts.insert(0, turns[-1].reply.text)
    answer = "\n\n".join(dict.fromkeys(text.strip() for text in texts if text.strip()))
    if not answer:
        raise failed("The model gave an empty answer.")
    return Ending("succeeded", output=answer)


def _with_journal(attempt: Attempt, ending: Ending) -> Ending:
    """Adds the note, and what a reader must know even if the model kept quiet about it."""
    journal = [attempt.steps[place] for place in sorted(attempt.steps)]
    notes = [step.text for step in journal if step.kind == "note" and step.status == "done"]
    statuses = Counter(step.status for step in journal)
    remarks = [ending.reason] if ending.reason else []
    if statuses["interrupted"]:
        remarks.append(f"Interrupted, with unknown outcome: {counted(statuses['interrupted'], 'step')}.")
    if statuses["denied"]:
        remarks.append(f"Denied and not run: {counted(statuses['denied'], 'step')}.")
    return replace(ending, reason=" ".join(remarks) or None, note=notes[-1] if notes else None)
