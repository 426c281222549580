"""How a step of a run reads."""

from typing import TYPE_CHECKING

from tareas.console.output import quote, quote_markdown, say
from tareas.records.permits import permit_of, remarks_on
from tareas.text import clip
from tareas.text.money import usage

if TYPE_CHECKING:
    from tareas.records import Step

_KINDS = {"reply": "Agent", "tool": "Tool call", "note": "Note for the next run"}
_ENDINGS = {
    "started": "Still running",
    "denied": "Denied, and not run",
    "refused": "Refused, and not run",
    "timeout": "Timed out",
    "interrupted": "Interrupted; its outcome is unknown",
}


def show_start(step: "Step", most: int | None = None) -> None:
    """With `most`, the agent's own words are cut to so many characters. A command never is."""
    label = _KINDS.get(step.kind, step.kind.capitalize())
    if step.kind in ("reply", "note"):
        if step.model:
            say(f"{label} ({step.model}, {usage(step.tokens or 0, step.cost)})", "dim")
        elif step.text.strip():
            say(label, "dim")
        for remark in (step.reason or "").splitlines():
            say(f"  {remark}", "yellow")
        if step.text.strip():
            show = quote_markdown if step.kind == "reply" else quote
            show(clip(step.text, most) if most else step.text)
        return
    say(f"{label} ({permit_of(step)})" if step.permit else label, "dim")
    quote(step.text, "cyan", exact=True)
    if step.reason:
        say("  Reason", "dim")
        quote(clip(step.reason, most) if most else step.reason)


def show_end(step: "Step", most: int | None = None) -> None:
    if step.kind in ("reply", "note") and step.status == "done":
        return
    exited = "Done" if step.exit_code is None else f"Exit status {step.exit_code}"
    if step.kind == "question":
        exited = "Answer"
    went_wrong = step.exit_code or step.status not in ("done", "started")
    say(f"  {_ENDINGS.get(step.status, exited)}", "yellow" if went_wrong else "dim")
    for remark in remarks_on(step):
        say(f"  {remark}", "yellow")
    if output := (step.output or "").rstrip("\n"):
        quote(clip(output, most) if most else output)
