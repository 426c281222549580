"""A run's request to apply what it has changed. Its worker applies that, if the hash is still the same."""

from tareas.operations.approvals.kinds.kind import Kind
from tareas.text import short


class Changes(Kind, name="changes"):
    asks, heading, label = "wants to apply these changes", "asks to apply its changes", "Changes"
    news = ("changes to review", "changes expire soon")
    awaited, awaited_before_text = "approval of its changes", "approval of these changes"
    to_do = "approve or deny its changes"
    approved = "Approved. {task} applies exactly these changes."
    denied = "Denied. Nothing that {task} changed is applied."
    undone, expired, unanswered = "Not applied", "Expired, and not applied.", "Nothing was applied."
    text_is_summary = follows_the_work = True

    def expiry_reason(self, when: str) -> str:
        patch = f"tareas diff {short(self.approval.run_id or '')}"
        return f"The approval expired: nobody decided {when}. Nothing was applied. For the patch: {patch}"
