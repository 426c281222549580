"""`fetch`: reads a page or a feed, with no shell."""

from tareas.operations.approvals.permits import Action, Permits
from tareas.records import Step
from tareas.task import hosts
from tareas.text.masking import Mask
from tareas_workers.effects import gate
from tareas_workers.model import images
from tareas_workers.network import addresses, fetching
from tareas_workers.runs.attempt import Attempt
from tareas_workers.terminal.output import Output
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema


def _target(use: Use) -> fetching.Target:
    if not isinstance(url := use.arguments.get("url"), str):
        raise BadCallError("url must be the address of a page, such as https://example.com/news.")
    try:
        return fetching.target_of(url)
    except fetching.FetchError as error:
        raise BadCallError(str(error)) from None


def _action(target: fetching.Target) -> Action:
    return Action("tool", f"fetch {target.url}", reaches=(target.host, target.port))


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
    if refusal := _why_unreachable(use.attempt, target := _target(use)):
        raise BadCallError(refusal)
    return gate.Proposal(use.place, "tool", _action(target))


def _fetch(use: Use) -> Step:
    attempt, mask, target = use.attempt, use.commands.mask, _target(use)
    if refusal := _why_unreachable(attempt, target):
        refused = (hosts.entry_for(target.host, target.port),)
        return attempt.record(
            use.place, "tool", "refused", mask(_action(target).text), refusal, hosts_refused=refused
        )
    step = gate.admit(attempt, _propose(use), mask, use.later)
    if step.status != "started":
        return step

    def may_follow(to: fetching.Target) -> bool:
        if hosts.entry_for(to.host, to.port) == hosts.entry_for(target.host, target.port):
            return True
        return attempt.write(lambda tx, task, run: bool(Permits(tx, task, run).ruling_on(_action(to)).permit))

    page = fetching.fetch(
        target,
        listed=attempt.options.hosts,
        may_follow=may_follow,
        timeout=max(0.001, attempt.seconds_left),
        stopped=attempt.lease.stopped,
    )
    return _close(attempt, step, page, mask)


def _close(attempt: Attempt, step: Step, page: fetching.Page, mask: Mask) -> Step:
    text, refused = page.text, [*page.refused]
    if to := page.unfollowed:
        text = f"It redirects to {to.url}, on a host that is not allowed, so that was not fetched."
        refused.append(hosts.entry_for(to.host, to.port))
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
    return attempt.close(
        step,
        "done",
        shown,
        None if (page.ok or pictures) and not to else 1,
        whole,
        images=pictures,
        hosts_reached=tuple(map(mask, page.reached)),
        hosts_refused=tuple(map(mask, refused)),
    )


FETCH = BuiltIn(
    "fetch",
    "Read a web page, feed, PDF or image. A host that the task has not been given needs a person's approval.",
    schema(["url"], url={"type": "string", "description": "An http or https address."}),
    _fetch,
    optional=True,
    acts=True,
    propose=_propose,
)
