"""Whether a command or a call may go ahead unasked. The gate and `tareas permits` both ask here."""

from dataclasses import dataclass, replace

from tareas.records import GrantKind, Permit
from tareas.rules.anywhere import first_named
from tareas.rules.matching import covering, match
from tareas.rules.pushes import has_a_push, lone_push
from tareas.store.approvals import approvals, grants
from tareas.store.engine.database import Transaction
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks.tasks import StoredTask
from tareas.task import hosts
from tareas.task.definition import grant_scope
from tareas.text import quoted

_NOT_CONFINED = "The run was given a webhook's text, and the sandbox does not confine this call."
_OTHER_PATHS = "The task has a read-only grant, but its paths now lead elsewhere."
_NO_SANDBOX = "The task has a read-only grant, but its worker cannot make the sandbox."
_PUSH_ALONE = (
    "A push leaves the sandbox only as a command of its own, so that its request can show the commits."
)


@dataclass(frozen=True)
class Action:
    """What a run wants to do."""

    # The kind of its request.
    kind: str
    text: str
    allowed_by_config: bool = False
    # For `fetch`: the host and port.
    reaches: tuple[str, int] | None = None
    choices: tuple[str, ...] = ()
    # For a command: what it would see under the read-only grant. Empty where that cannot run it.
    read_only_paths: tuple[str, ...] = ()
    # Its agent says that it cannot work read-only.
    needs_more: bool = False
    # For reading a file: the command that would do the same, and whose rules and grants hold.
    as_command: str | None = None
    # For a request to a secret's host: why the task's `requests` do not allow it.
    beyond_requests: str | None = None


@dataclass(frozen=True)
class Ruling:
    """Without a permit or a refusal, a person is asked."""

    permit: Permit | None = None
    why: str | None = None
    rules: tuple[str, ...] = ()
    grant: GrantKind | None = None
    once_only: bool = False
    outside_sandbox: bool = False
    refusal: str | None = None
    offers_read_only: bool = False

    @property
    def read_only(self) -> bool:
        return self.grant == "read_only"


class Permits:
    """What people have allowed a run, or without one the task's next run."""

    def __init__(self, tx: Transaction, task: StoredTask, run: StoredRun | None = None) -> None:
        self._tx, self._task, self._run = tx, task, run
        self._made = run or task
        self._options = self._made.options
        self.trusted = task.trusted and self._made.trusted
        # The sandbox confines only commands, so under a webhook's text trust covers nothing else.
        self._trusts_calls = self.trusted and not (run and run.from_webhook)
        self._why_calls_ask = _NOT_CONFINED if self.trusted and not self._trusts_calls else None

    @property
    def scope(self) -> str:
        """A run's other prompt has the task's grants too, unless an agent may have written it."""
        is_a_persons = self._task.by_people or (self._run and self._run.trial)
        return grant_scope((self._task if is_a_persons else self._made).prompt, self._options)

    @property
    def sandboxed(self) -> bool:
        return self._options.sandbox

    @property
    def always_ask(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self._options.always_ask, *self._task.options.always_ask)))

    @property
    def allow(self) -> tuple[str, ...]:
        """A removed rule ends at once. A new one covers a run only if the task is otherwise the same."""
        task, run, now = self._task, self._run, self._task.options
        if run is None or now.allow == self._options.allow:
            return now.allow
        same = not run.trial and (task.name, task.prompt, vars(now)) == (
            run.task_name,
            run.prompt,
            vars(self._options) | {"allow": now.allow},
        )
        return tuple(rule for rule in now.allow if same or rule in self._options.allow)

    def granted(self, kind: GrantKind) -> list[str]:
        return grants.texts(self._tx, self._task.id, self.scope, kind)

    def rules(self) -> list[str]:
        return list(dict.fromkeys([*self.allow, *self.granted("rule")]))

    def ruling_on(self, action: Action) -> Ruling:
        if action.kind == "request":
            return self._on_request(action)
        if action.kind not in ("command", "tool", "edit"):
            return Ruling(once_only=True)
        if action.reaches:
            ruling = self._on_host(*action.reaches)
            # What `hosts` leaves out takes a decision of its own.
            if self._options.hosts or self.sandboxed:
                return ruling
        elif action.kind == "command":
            ruling = self._or_read_only(action, self._on_command(action.text))
        elif action.as_command:
            ruling = self._or_read_only(action, self._on_reading(action.text, action.as_command))
        elif action.kind == "edit":
            # The sandbox confines it as it does a command, so trust holds under a webhook's text too.
            ruling = Ruling("trust" if self.trusted else None)
        else:
            ruling = self._on_call(action)
        run = self._run
        # Asking parks a run, so its first attempt has no approval yet.
        if ruling.permit or ruling.once_only or run is None or run.attempt <= 1:
            return ruling
        return Ruling("rest_of_run") if approvals.rest_of_run_is_approved(self._tx, run.id) else ruling

    def count_use(self, action: Action, ruling: Ruling) -> None:
        if ruling.grant:
            text = (ruling.grant == "command" and action.as_command) or action.text
            text = read_only_text(action.read_only_paths) if ruling.read_only else text
            grants.count_use(self._tx, self._task.id, self.scope, ruling.grant, ruling.rules or [text])

    def reads_unasked(self, paths: tuple[str, ...]) -> bool:
        return read_only_text(paths) in self.granted("read_only")

    def _or_read_only(self, action: Action, ruling: Ruling) -> Ruling:
        if ruling.permit or ruling.once_only:
            return ruling
        paths, granted = action.read_only_paths, self.granted("read_only")
        if action.needs_more:
            return Ruling(why="The agent says that read-only is not enough for it.") if granted else ruling
        if read_only_text(paths) in granted:
            return Ruling("grant", "The task has the read-only grant.", grant="read_only")
        if granted:
            ruling = Ruling(why=_OTHER_PATHS if paths else _NO_SANDBOX)
        return replace(ruling, offers_read_only=bool(paths))

    def _on_command(self, command: str) -> Ruling:
        options = self._options
        if options.outside_sandbox and (named := _naming(options.outside_sandbox, command)):
            if options.sandbox and has_a_push(command) and not lone_push(command):
                return Ruling(refusal=_PUSH_ALONE)
            why = f"outside_sandbox names it: {_listed(named)}."
            return Ruling(why=why, once_only=True, outside_sandbox=options.sandbox)
        if rule := first_named(self.always_ask, command):
            return Ruling(why=f"always_ask names it: {quoted(rule)}.", once_only=True)
        # Without a sandbox, outside_sandbox is only a guard, and errs towards asking in the same way.
        if not options.sandbox and (rule := first_named(options.outside_sandbox, command)):
            return Ruling(why=f"outside_sandbox names it: {quoted(rule)}.", once_only=True)
        if self.trusted:
            return Ruling("trust", "The task is trusted.")
        allow = self.allow
        if allow and (found := match(allow, command).rules):
            return Ruling("rule", f"allow covers it: {_listed(found)}.", found)
        if grants.holds(self._tx, self._task.id, self.scope, "command", command):
            return Ruling("grant", "This exact text is granted.", grant="command")
        if not (rules := self.rules()):
            return Ruling()
        found, why_not = match(rules, command)
        return Ruling("grant", f"Granted: {_listed(found)}.", found, "rule") if found else Ruling(why=why_not)

    def _on_reading(self, text: str, command: str) -> Ruling:
        ruling = self._on_command(command)
        if ruling.permit or ruling.once_only:
            return replace(ruling, outside_sandbox=False)
        held = grants.holds(self._tx, self._task.id, self.scope, "tool", text)
        return Ruling("grant", grant="tool") if held else Ruling()

    def _on_call(self, action: Action) -> Ruling:
        if self._trusts_calls or action.allowed_by_config:
            return Ruling("trust" if self._trusts_calls else "config")
        held = grants.holds(self._tx, self._task.id, self.scope, "tool", action.text)
        return Ruling("grant", grant="tool") if held else Ruling(why=self._why_calls_ask)

    def _on_request(self, action: Action) -> Ruling:
        """It goes unasked where a command could have sent it unasked."""
        host = self._on_host(*action.reaches) if action.reaches else Ruling()
        if host.refusal:
            return host
        if grants.holds(self._tx, self._task.id, self.scope, "request", action.text):
            return Ruling("grant", grant="request")
        confined = self._options.hosts or self.sandboxed
        if action.beyond_requests or (confined and host.permit != "rule"):
            return Ruling(why=action.beyond_requests or host.why)
        if self.trusted:
            return Ruling("trust")
        covered = self._run and approvals.rest_of_run_is_approved(self._tx, self._run.id)
        return Ruling("rest_of_run") if covered else Ruling()

    def _on_host(self, host: str, port: int) -> Ruling:
        listed, entry = self._options.hosts, hosts.entry_for(host, port)
        if found := hosts.covering(listed, host, port):
            return Ruling("rule", rules=(found,))
        if grants.holds(self._tx, self._task.id, self.scope, "host", entry):
            return Ruling("grant", rules=(entry,), grant="host")
        if self.trusted and listed:
            return Ruling(refusal=f"The task's hosts do not list {entry}.")
        confined = bool(listed) or self.sandboxed
        if self._trusts_calls and not confined:
            return Ruling("trust")
        return Ruling(why=f"hosts does not list {entry}." if confined else self._why_calls_ask)


def read_only_text(paths: tuple[str, ...]) -> str:
    """The text of a read-only grant. It names real paths, so that a changed link cannot widen it."""
    return "\n".join(paths)


def _naming(rules: tuple[str, ...], command: str) -> tuple[str, ...]:
    """A push needs no rule for its `cd` or `-C`, since its request shows what it sends and where."""
    push = lone_push(command)
    return match(rules, command).rules or tuple(filter(None, covering(rules, [push.words] if push else [])))


def _listed(rules: tuple[str, ...]) -> str:
    return ", ".join(map(quoted, rules))
