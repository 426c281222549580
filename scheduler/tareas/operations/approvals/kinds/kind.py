"""What a kind of request says, offers and does. The page, the terminal and every channel read it here."""

from typing import Literal, NamedTuple

from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.records import Approval, GrantKind
from tareas.store.engine.database import Transaction
from tareas.store.tasks.tasks import StoredTask
from tareas.task.agent_rules import Proposal
from tareas.text import clip, short

KINDS: dict[str, type["Kind"]] = {}


class Choice(NamedTuple):
    name: str  # As `approvals.choose` takes it.
    key: str  # In `review`, where `words` stand beside it.
    words: str
    button: str = ""  # On the page and in a chat, if it has one of its own.
    text: str = ""  # The answer or the rules that go with it.
    prompt: str = ""  # Asks a person to type that text.
    on_page: str = ""  # If the page's button says something else.


APPROVE, DENY = Choice("approve", "y", "approve", "Approve"), Choice("deny", "n", "deny", "Deny")
DENY_WITH_REASON = Choice("deny", "r", "deny with reason", prompt="Reason")
DENY_FOR = Choice("deny_for", "f", "deny for a time", prompt="For how long, such as 2h")
RERUN = Choice("rerun", "c", "run the task as it is now", "Run as it is now")


class Kind:
    """As it stands here, a run's request that a person approves once or denies."""

    asks: str  # After the task's name and before the request's text: "wants to run".
    heading: str  # After the task's name, on the page.
    label: str  # Among a run's steps.
    noun = "Approval"
    news = ("approval needed", "approval expires soon")
    awaited, awaited_before_text = "approval", "approval of"
    to_do = "approve or deny its request"
    reply_does = "deny it with a reason"
    approved, denied = "Approved once for {task}.", "Denied. {task} is told not to run this."
    undone, expired = "Not run", "Expired, and not run."
    expiry = "The approval expired: nobody decided {when}. Not run: {text}"
    expiry_cause: Literal["expiry", "unanswered"] = "expiry"
    unanswered = ""  # What came of it if nobody answered. By default, the run's steps tell.
    effect = warning = ""
    meanwhile = for_agent = ""  # Told to a person or an agent whose change to a task made the request.
    shows_sandbox = expects_reason = False
    takes_answer = False  # Its text is prose, and a person answers it in words.
    text_is_summary = False  # Its text only sums up its diff, and is left out where that is shown.
    # It asks to deliver finished work. That work may be why a later precheck finds nothing to do.
    follows_the_work = False
    permission = Permission.APPROVE
    grant: tuple[GrantKind, str] | None = None  # What Always grants. With none, nothing covers it in advance.
    always_may = always_grants = ""

    def __init_subclass__(cls, name: str = "") -> None:
        if name:
            KINDS[name] = cls

    def __init__(self, approval: Approval) -> None:
        self.approval = approval

    def choices(self) -> list[Choice]:
        return [APPROVE, DENY, DENY_WITH_REASON]

    def all_choices(self) -> list[Choice]:
        """With those that do not depend on the kind."""
        return [*self.choices(), *([RERUN] if self.approval.before_edit else [])]

    def apply(self, ctx: Context, tx: Transaction, task: StoredTask, proposal: Proposal) -> None:
        """In the transaction that approves it. A request's run goes on by itself."""

    def offers(self, name: str) -> bool:
        return any(choice.name == name for choice in self.choices())

    def how_to_answer(self) -> str:
        """What to type after `tareas`."""
        if self.approval.digest:
            return "review"
        return ("answer {} TEXT" if self.takes_answer else "approve {}").format(short(self.approval.id))

    def verdict(self, lasting: str | None = None) -> str:
        words = self.denied if self.approval.status == "denied" else self.approved
        return words.format(task=f'"{self.approval.task_name}"')

    def expiry_reason(self, when: str) -> str:
        return self.expiry.format(when=when, text=clip(self.approval.command, 500))
