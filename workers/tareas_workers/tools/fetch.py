"""`fetch`: reads a page or a feed, or sends one HTTP request, with no shell."""

from functools import partial

from tareas.operations.approvals.permits import Permits
from tareas.records import SecretRequest, Step
from tareas.store.runs import steps
from tareas.task import hosts
from tareas.task.requests import METHODS, READS
from tareas.text import clip
from tareas.text.masking import Mask
from tareas_workers.effects import gate
from tareas_workers.model import images
from tareas_workers.network import addresses, fetching
from tareas_workers.network.download import Message
from tareas_workers.network.secrets.request_log import RequestLog
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.terminal.output import Output
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema
from tareas_workers.tools.fetch_call import FetchCall, read_call
from tareas_workers.tools.read_output import LONGEST_PART, pointer_to


def _call(use: Use) -> FetchCall:
    return read_call(use.arguments, use.commands.workspace.sandbox.keyring)


def _why_unreachable(attempt: Attempt, target: fetching.Target) -> str | None:
    """Why the address is forbidden whatever a person approves.

    Host names are not looked up before they are allowed.
    """
    if hosts.address_in(target.host):
        try:
            addresses.to_dial(target.host, target.port, attempt.options.hosts)
        except addresses.RefusedError as error:
            return str(error)
    return None


def _propose(use: Use) -> gate.Proposal:
    call, reason = _call(use), use.arguments.get("reason")
    if refusal := _why_unreachable(use.attempt, call.target):
        raise BadCallError(refusal)
    try:
        return gate.Proposal(use.place, "tool", call.action(), clip(str(reason), 2000) if reason else None)
    except addresses.RefusedError as error:
        raise BadCallError(str(error)) from None


def _refused(use: Use, call: FetchCall) -> Step | None:
    mask, target = use.commands.mask, call.target
    record = partial(use.attempt.record, use.place, "tool", "refused", mask(call.text))
    if refusal := _why_unreachable(use.attempt, target):
        return record(refusal, hosts_refused=(hosts.entry_for(target.host, target.port),))
    try:
        call.action()
    except addresses.RefusedError as error:
        request = SecretRequest(method=call.method, url=mask(target.url), refusal=str(error))
        return record(str(error), secret_requests=(request,))
    return None


def _fetch(use: Use) -> Step:
    attempt, mask, call = use.attempt, use.commands.mask, _call(use)
    step = _refused(use, call) or gate.admit(attempt, _propose(use), mask, use.later)
    if step.status != "started":
        return step
    hops = [call]
    if about_to_send := _with_secrets(hops, [None], mask):
        # No crash can then hide it.
        attempt.write(lambda tx, _, run: steps.keep_progress(tx, run, step, "", about_to_send))

    def follow(to: fetching.Target) -> Message | None:
        if not _may_follow(attempt, call, hop := hops[-1].redirected(to)):
            return None
        hops.append(hop)
        return hop.message()

    page = fetching.fetch(
        call.target,
        call.message(),
        listed=attempt.options.hosts,
        follow=follow,
        timeout=max(0.001, attempt.seconds_left),
        stopped=attempt.lease.stopped,
    )
    return _close(attempt, step, hops, page, mask)


def _may_follow(attempt: Attempt, first: FetchCall, hop: FetchCall) -> bool:
    try:
        action = hop.action()
    except addresses.RefusedError:
        return False
    if action.kind == "tool" and _host_of(hop.target) == _host_of(first.target):
        return True
    return attempt.write(lambda tx, task, run: bool(Permits(tx, task, run).ruling_on(action).permit))


def _host_of(target: fetching.Target) -> str:
    return hosts.entry_for(target.host, target.port)


def _with_secrets(hops: list[FetchCall], statuses: list[int | None], mask: Mask) -> tuple[SecretRequest, ...]:
    log = RequestLog()
    for hop, status in zip(hops, statuses, strict=False):
        request = hop.keyring.checked(hop.outgoing)
        if names := tuple(secret.name for secret in hop.keyring.used_in(request)):
            log.add(SecretRequest(method=hop.method, url=request.url, secrets=names, status=status))
    return log.entries(mask)


def _close(attempt: Attempt, step: Step, hops: list[FetchCall], page: fetching.Page, mask: Mask) -> Step:
    text, refused = page.text, [*page.refused]
    if (to := page.unfollowed) and _host_of(to) in page.reached:
        text += " If the task needs it, fetch that address."
    elif to:
        text = f"It redirects to {to.url}, on a host that is not allowed, so that was not fetched."
        refused.append(_host_of(to))
        if not (attempt.run.trusted and attempt.task.trusted and attempt.options.hosts):
            text += " If the task needs it, fetch that address, and a person will be asked."
    pictures = []
    if images.is_image(page.file):
        try:
            pictures.append(images.prepare(page.file))
            text = pictures[0].label
        except images.ImageError as error:
            text = str(error)
    output = Output(mask)
    output.add(text.encode(errors="replace"))
    shown, whole = output.texts()
    if whole:
        # A command's last words matter, but a page is read from its start, and ends with its menus.
        rest = (
            f"Cut at offset {LONGEST_PART} of {len(whole)}. {pointer_to(StepKey(step.number, step.position))}"
        )
        shown = f"{whole[:LONGEST_PART]}\n[{rest}]"
    # It may have taken effect, and the gate lets nothing that was interrupted run again.
    unknown = hops[0].method not in READS and page.statuses == [None]
    return attempt.close(
        step,
        "interrupted" if unknown else "done",
        shown,
        None if page.ok or pictures or unknown else 1,
        whole,
        images=pictures,
        hosts_reached=tuple(map(mask, page.reached)),
        hosts_refused=tuple(map(mask, refused)),
        secret_requests=_with_secrets(hops, page.statuses, mask),
    )


FETCH = BuiltIn(
    "fetch",
    "Read a web page, feed, PDF or image, or send one HTTP request. A person may have to approve it first.",
    schema(
        ["url"],
        url={"type": "string", "description": "An http or https address."},
        method={"type": "string", "enum": [*METHODS], "description": "GET by default."},
        headers={
            "type": "object",
            "additionalProperties": {"type": "string"},
            "description": 'Such as {"Authorization": "Bearer $NAME"}, where $NAME is a secret of the task.',
        },
        body={"type": "string", "description": "JSON or other text."},
        reason={"type": "string", "description": "Why it is needed, for the person who approves it."},
    ),
    _fetch,
    optional=True,
    acts=True,
    propose=_propose,
)
