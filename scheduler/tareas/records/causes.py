"""The words for what started a run, which commands, pages, messages and the agent share."""

from tareas.records import Run
from tareas.text import one_line, short

TRIAL = (
    "This is a trial: its commands are real, so a push or a request goes out. "
    "No channel is told, and its task remembers nothing of it."
)

_LONGEST_NAME = 200
_TAGS = {"schedule": "", "manual": "by hand", "message": "message", "after": "after a task"}
_WHY_UNTRUSTED = {
    "manual": "its input did not come from an admin",
    "message": "its conversation holds words that were not an admin's or a trusted run's",
    "trial": "the unsaved change takes it away, or its input did not come from an admin",
    "retry": "the run that it repeats was not trusted, or the trust was taken away since",
    "webhook": "its input came from outside",
    "after": "its input may hold the words of an agent or of someone who is not an admin",
}


def how_started(run: Run) -> str:
    """To follow "started"."""
    who, earlier = (
        one_line((run.started_by or run.sender or "")[:_LONGEST_NAME]),
        short(run.cause_run_id or ""),
    )
    aside = f" ({who})" if who else ""
    how = {
        "schedule": "by its schedule",
        "manual": f"by hand{aside}",
        "trial": f"by hand{aside}",
        "message": f"by a message{aside}",
        "retry": f"as a retry of run {earlier}{aside}",
        "webhook": f"by its webhook{aside}",
        "after": f'after run {earlier} of "{who}"',
    }[run.cause]
    if run.event:
        how += f' for the event "{run.event}"'
    return f"{how}, with an input" if run.has_input else how


def cause_tag(run: Run) -> str:
    """A word or two for a list. A slot's run has none."""
    return "reply" if run.reply_to else _TAGS.get(run.cause, run.cause)


def why_untrusted(run: Run) -> str | None:
    if not run.lost_trust:
        return None
    lead = "This run does not have its task's trust, because"
    if run.from_webhook:
        hooked = short(run.task_id) if run.cause == "webhook" else "TASK"
        return f"{lead} it was given a webhook's text. {how_to_keep_trust(hooked)}"
    return f"{lead} {_WHY_UNTRUSTED[run.cause]}."


def how_to_keep_trust(hooked: str) -> str:
    return f"For trust, set sandbox, or vouch for the sender: `tareas webhook {hooked} --trust-input`."


def origin_of(run: Run) -> str | None:
    """What a person who decides on one of its requests should know of it."""
    if not (run.has_input or run.lost_trust):
        return None
    return " ".join(filter(None, [f"The run was started {how_started(run)}.", why_untrusted(run)]))
