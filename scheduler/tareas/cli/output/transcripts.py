"""How a whole run reads: its head, its steps and its outcome."""

from tareas.changes import wording
from tareas.cli.output.diffs import show_diff
from tareas.cli.output.live_output import LiveOutput
from tareas.cli.output.states import run_style
from tareas.cli.output.steps import show_end, show_start
from tareas.cli.output.tables import Cell, details
from tareas.console.output import quote, quote_markdown, say
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.runs.reports import cost_of, report_in
from tareas.records import Delivery, Diff, Transcript
from tareas.records.causes import TRIAL, how_started, why_untrusted
from tareas.records.permits import request_line
from tareas.text import clip, counted, short
from tareas.text.money import usage
from tareas.text.sizes import file_size
from tareas.text.times import moment, span

_LONGEST_INPUT = 16_000


class Journal:
    """Prints the start and the end of each step once, however often it sees them."""

    def __init__(self, following: bool) -> None:
        self._following = following
        self._live: dict[tuple[int, int], LiveOutput] = {}
        self._started: set[tuple[int, int]] = set()
        self._ended: set[tuple[int, int]] = set()

    def show_news(self, run: Transcript) -> None:
        words = report_in(run).words
        for step in run.steps:
            place = step.number, step.position
            if place not in self._started:
                self._started.add(place)
                for given in run.given if step.kind == "reply" else ():
                    if given.number == step.number:
                        say(f"Given to the model: {given.label}", "dim")
                        quote(given.text)
                # The final answer is shown as the result.
                is_answer = step.kind == "reply" and step.text.strip() == words
                show_start(step.model_copy(update={"text": ""}) if is_answer else step)
            if place in self._ended:
                continue
            ended = step.status != "started"
            if self._following and (not ended or place in self._live):
                self._live.setdefault(place, LiveOutput()).show(step.output or "", ended=ended)
                step = step.model_copy(update={"output": None})
            if ended or not self._following:
                self._ended.add(place)
                show_end(step)


def show_head(run: Transcript, zone: str, *, full: bool = False) -> None:
    say(f'{"Trial" if run.trial else "Run"} of "{run.task_name}"', "bold")
    if run.trial:
        say(TRIAL, "yellow")
    details(
        [
            ("ID", run.id),
            ("Due", moment(run.due_at, zone) + (" (late)" if run.late else "")),
            ("Cause", f"Started {how_started(run)}"),
            ("Trust", why_untrusted(run)),
        ]
    )
    say()
    earlier = f", in reply to run {short(run.reply_to)}" if run.reply_to else ""
    say(f"{run.sender} wrote{earlier}" if run.message else "Prompt", "dim")
    quote(run.message or run.prompt)
    if run.input is not None:
        shown = run.input if full else clip(run.input, _LONGEST_INPUT)
        say("Input" if shown == run.input else "Input (`tareas log --full` has all of it)", "dim")
        quote(shown)


def show_outcome(run: Transcript, diff: Diff | None, zone: str) -> None:
    # A rule that was granted meanwhile withdraws a request, and lets its command run.
    ran = {(step.number, step.position) for step in run.steps if step.permit}
    for approval in run.approvals:
        if (
            approval.status in ("pending", "expired", "cancelled")
            and (approval.step, approval.position) not in ran
        ):
            kind = kind_of(approval)
            say(f"{kind.undone}: {kind.noun.lower()} {short(approval.id)} is {approval.status}", "yellow")
            if not (diff and kind.text_is_summary and diff.digest == approval.digest):
                quote(approval.command, "cyan", exact=True)
    if diff:
        say(f"Changes ({wording.state(diff).lower()})", "dim")
        if diff.problem:
            say(f"  {diff.problem}", "yellow")
        show_diff(diff, run.id, whole=False)
    # What a failed verify or precheck printed has been shown with its step.
    if (report := report_in(run)).words:
        say("Result", "dim")
        (quote_markdown if report.is_markdown else quote)(report.words)
    say()
    status = f"{run.status}, with nothing to report" if run.quiet else run.status
    took = f" (after {span(run.finished_at - run.started_at)})" if run.started_at and run.finished_at else ""
    decided = [approval for approval in run.approvals if approval.status in ("approved", "denied")]
    details(
        [
            ("Status", (status, run_style(run.status))),
            *(("" if at else "Reason", line) for at, line in enumerate((run.reason or "").splitlines())),
            ("Started", moment(run.started_at, zone) if run.started_at else None),
            ("Ended", moment(run.finished_at, zone) + took if run.finished_at else None),
            ("Model", run.model),
            ("Worker", run.worker),
            ("Reached", ", ".join(run.hosts_reached) or None),
            ("Refused", ", ".join(run.hosts_refused) or None),
            *(("Request", request_line(request)) for request in run.secret_requests),
            ("Used", usage(run.tokens, *cost_of(run)) if run.tokens or run.cost is None else None),
            *(("File", f"{file.name} ({file_size(file.size)})") for file in run.files),
            *(
                ("Approval", f"{short(a.id)} {'answered' if a.answer else a.status} by {a.decided_by}")
                for a in decided
            ),
            *(("Message", _delivered(delivery)) for delivery in run.deliveries),
        ]
    )


def _delivered(delivery: Delivery) -> Cell:
    words = f'"{delivery.title}" to {delivery.channel}: {delivery.status}'
    if delivery.status == "sent" or not delivery.error:
        return words
    return f"{words} after {counted(delivery.attempts, 'attempt')}: {delivery.error}", "yellow"
