"""A `git push` that a person is asked about: its request shows the commits, and only those are sent."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic

from tareas.operations.approvals import changes
from tareas.operations.approvals.permits import Permits
from tareas.records import Diff
from tareas.records.diff import DiffStatus
from tareas.rules.pushes import LonePush, has_a_push, lone_push, mentions_a_push
from tareas.store.approvals import approvals
from tareas.text.masking import Mask
from tareas_workers import terminal
from tareas_workers.effects.gate import Proposal
from tareas_workers.errors import TerminalError
from tareas_workers.git_guard import guard
from tareas_workers.network.secrets.request_log import RequestLog
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.terminal import Result
from tareas_workers.workspace import run_folders
from tareas_workers.workspace.push.arguments import Arguments, PushError
from tareas_workers.workspace.push.outbox import WITHOUT_INDEXES, Outbox
from tareas_workers.workspace.push.plan import HEADS, Plan, make_plan
from tareas_workers.workspace.push.source import Source
from tareas_workers.workspace.push.with_secret import secret_remote
from tareas_workers.workspace.view.errors import ViewError
from tareas_workers.workspace.workspace import Workspace

_FAULTS = (PushError, ViewError, TerminalError, OSError)

_THERE = "tareas-remote"
_MORE_THAN_SHOWN = (
    "Nothing was pushed. The remote is not as the repository last saw it, so the push would send or drop "
    "commits that the request did not show. The same command now asks with all of them."
)
_STAYED_INSIDE = (
    "[This command ran in the sandbox, where a push lacks the person's keys. To push, send a git push that "
    "outside_sandbox names as a command of its own, with no variable or pipe. Do not repeat the rest.]\n"
)

_Run = Callable[[str], Result]


class Push:
    """`outside`: the task has a sandbox, so nothing in the working folder may decide what runs."""

    def __init__(
        self,
        attempt: Attempt,
        workspace: Workspace,
        env: Mapping[str, str],
        mask: Mask,
        place: StepKey,
        command: LonePush,
    ) -> None:
        self._attempt, self._workspace, self._mask, self._command = attempt, workspace, mask, command
        self._outside, self._task_env = attempt.options.sandbox, env
        self._env = {**env, **attempt.options.variables}
        if self._outside:
            # A view keeps the run's settings out of the real folder, so only the person's are there.
            guarded = guard.guarded_environment if workspace.view else guard.outside_environment
            self._env = guarded(self._env, workspace.folder)
        self._source = Source(workspace, command, self._env, outside=self._outside)
        self.plan = self._plan(workspace.run_folder / "pushes" / f"{place.number}-{place.position}.json")
        self._outbox = Outbox(Path(self.plan.outbox), self._env)
        self._with_secret = secret_remote(self.plan.address, workspace.sandbox.keyring, attempt.options.hosts)

    @property
    def remark(self) -> str | None:
        return f"It is sent with the secret {self._with_secret.secret.name}." if self._with_secret else None

    @property
    def diff(self) -> Diff:
        return self.plan.diff

    @property
    def _goes_by_name(self) -> bool:
        return not self._outside and self._source.is_remote(self.plan.remote)

    def _plan(self, file: Path) -> Plan:
        """Made once and kept, so that a commit made during the wait is not pushed."""
        if not file.exists():
            arguments = Arguments.read([word.text for word in self._command.words[2:]])
            began = self._attempt.run.started_at or self._attempt.run.created_at
            with run_folders.in_use(self._workspace.run_folder):
                make_plan(self._source, arguments, file.parent, self._env, self._mask, began).save(file)
        return Plan.load(file)

    def send(self, timeout: float, follow: Callable[[RequestLog], None]) -> Result:
        """`follow` is given the requests that use a secret."""
        there = [(f"remote.{_THERE}.{key}", self.plan.address) for key in ("url", "pushurl")]
        env = guard.with_settings(self._env, [*self._source.how_to_connect(), *there])
        if not self._with_secret:
            return self._send(env, timeout)
        with self._with_secret.opened(env, _THERE, self._outbox.folder, follow) as through_proxy:
            return self._send(through_proxy, timeout)

    def _send(self, env: Mapping[str, str], timeout: float) -> Result:
        attempt, deadline = self._attempt, monotonic() + timeout

        def run(command: str) -> Result:
            return terminal.run(
                command,
                workdir=self._outbox.folder,
                env=env,
                timeout=deadline - monotonic(),
                lease=attempt.lease,
                mask=self._mask,
            )

        with run_folders.in_use(self._workspace.run_folder):
            try:
                result = self._obstacle(run)
            except _FAULTS as error:
                result = Result(1, f"Nothing was pushed. {_sentence(error, self._mask)}", "exited")
            if result:
                self._record("not_applied", result.output.strip() or "The remote did not answer.")
                return result
            self._record("unknown", "The push was interrupted. Look at the remote.")
            try:
                result = run(self._push_command())
            except _FAULTS as error:
                result = Result(1, _sentence(error, self._mask), "exited")
        if result.exit_code == 0:
            self._record("applied")
            self._tell_the_repository(deadline)
        elif result.ending == "exited":
            self._record("not_applied", f"git exited with status {result.exit_code}.")
        return result

    def _obstacle(self, run: _Run) -> Result | None:
        """The request went by the last fetch. Only now that it is approved may the remote be reached."""
        plan, outbox = self.plan, self._outbox
        if self._goes_by_name and self._source.address_of(plan.remote) != plan.address:
            raise PushError("The remote's address has changed since the request was made.")
        shown = {commit.id for commit in plan.diff.commits}
        listing = (
            f"{_git('ls-remote', '--heads', '--tags', _THERE)} >listing && mv listing {outbox.listing.name}"
        )
        # Where the remote has moved on, only its newer commits prove that it has the older ones.
        fetch = ("fetch", "-q", "--no-tags", "--no-auto-gc", _THERE, f"+{HEADS}*:refs/remotes/{_THERE}/*")
        for command in (listing, _git(*fetch)):
            if (result := run(command)).exit_code != 0:
                return result
            there = outbox.refs_there() or {}
            drops_no_more = all(each.lease in (None, there.get(each.ref, "")) for each in plan.updates)
            if drops_no_more and shown.issuperset(outbox.commits(plan.updates, there)):
                return None
        return Result(1, _MORE_THAN_SHOWN, "exited")

    def _push_command(self) -> str:
        plan, updates = self.plan, self.plan.updates
        options = [
            *("push", "--no-follow-tags", "--recurse-submodules=no", *plan.options),
            *(["--atomic"] if len(updates) > 1 else []),
            *(f"--force-with-lease={each.ref}:{each.lease}" for each in updates if each.lease is not None),
        ]
        refspecs = [f"{update.tip}:{update.ref}" for update in updates]
        if self._outside:
            return _git(*options, _THERE, *refspecs)
        # With no sandbox the repository's hooks are the person's, and may be there to stop a bad push.
        remote = plan.remote if self._goes_by_name else _THERE
        return shlex.join(["git", "-C", str(self._source.top), *options, "--", remote, *refspecs])

    def _tell_the_repository(self, deadline: float) -> None:
        """As git itself would, so that the run's next `git status` or `gh pr create` knows of the push."""
        plan, workspace, lines = self.plan, self._workspace, []
        git = ("git", "-C", str(self._source.top), "-c", "core.hooksPath=/dev/null")
        self._outbox.note_pushed(plan.updates)
        for update in plan.updates:
            if workspace.view and (commit := self._outbox.commit_of(update.tip)):
                workspace.view.note_pushed(commit)
            if update.ref.startswith(HEADS) and self._source.is_remote(plan.remote):
                tracking = f"refs/remotes/{plan.remote}/{update.ref.removeprefix(HEADS)}"
                lines.append(["update-ref", *([tracking, update.tip] if update.tip else ["-d", tracking])])
                lines += [["branch", "-u", tracking, "--", update.follower]] if update.follower else []
        # The push has been made, whatever becomes of this.
        with suppress(*_FAULTS), workspace.bounds(self._task_env, {}, outside=False, own=True) as bounds:
            terminal.run(
                "\n".join(shlex.join([*git, *line]) for line in lines) or "true",
                workdir=workspace.folder,
                env=bounds.env,
                timeout=deadline - monotonic(),
                lease=self._attempt.lease,
                mask=self._mask,
                sandbox=bounds.sandbox,
                prefix=bounds.prefix,
            )

    def _record(self, status: DiffStatus, problem: str | None = None) -> None:
        self._attempt.write(lambda tx, _, run: changes.record(tx, run, self.diff, status, problem))


def prepared(
    attempt: Attempt, workspace: Workspace, env: Mapping[str, str], mask: Mask, proposal: Proposal
) -> tuple[Proposal, Push | None]:
    """A push that a person decides on gets its diff. With none, it may not leave the sandbox."""
    action = proposal.action
    if not (has_a_push(action.text) or mentions_a_push(action.text)):
        return proposal, None
    ruling, approval = attempt.read(
        lambda tx: (
            Permits(tx, attempt.task, attempt.run).ruling_on(action),
            approvals.at(tx, attempt.run.id, *proposal.place),
        )
    )
    is_shown = approval and approval.digest and approval.status in ("pending", "approved")
    if not is_shown and (approval or ruling.permit or ruling.refusal):
        return proposal, None
    if not (command := lone_push(action.text)):
        return replace(
            proposal, remark="If it pushes, the commits are not shown: it does more than push."
        ), None
    if attempt.options.sandbox and not ruling.outside_sandbox:
        return replace(
            proposal, remark="Its commits are not shown, as outside_sandbox does not name it."
        ), None
    try:
        push = Push(attempt, workspace, env, mask, proposal.place, command)
    except _FAULTS as error:
        if is_shown or ruling.outside_sandbox:
            return replace(proposal, refusal=_sentence(error, mask)), None
        return replace(proposal, remark=f"Its commits are not shown. {_sentence(error, mask)}"), None
    # Without paths, the request does not offer to run it read-only.
    return replace(
        proposal, action=replace(action, read_only_paths=()), diff=push.diff, remark=push.remark
    ), push


def explained(command: str, outside_sandbox: Sequence[str], result: Result) -> Result:
    """The result of a command in the sandbox. Git's own error would send an agent looking for keys."""
    if not (mentions_a_push(command) and any(map(mentions_a_push, outside_sandbox))):
        return result
    return replace(result, output=f"{result.output.rstrip()}\n{_STAYED_INSIDE}".lstrip("\n"))


def _sentence(error: Exception, mask: Mask) -> str:
    text = mask(str(error)).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."


def _git(*arguments: str) -> str:
    return shlex.join(["git", "--git-dir=.", *WITHOUT_INDEXES, *arguments])
