"""What a run asks with its `ask` tool. The answer permits nothing."""

from tareas.operations.approvals.kinds.kind import Choice, Kind
from tareas.operations.permissions import Permission


class Question(Kind, name="question"):
    asks, heading, label, noun = "asks", "has a question", "Question", "Question"
    news = ("question", "question expires soon")
    awaited, awaited_before_text = "an answer", "an answer to"
    to_do, reply_does = "answer its question", "answer"
    approved, denied = "Answered. {task} goes on.", "Declined. {task} is told so."
    undone, expired, unanswered = "Not answered", "Expired.", "Nobody answered."
    expiry, expiry_cause = "The question expired: nobody answered {when}. It was: {text}", "unanswered"
    takes_answer, permission = True, Permission.ANSWER

    def choices(self) -> list[Choice]:
        offered = zip("1234567890", self.approval.choices, strict=False)
        return [
            *(Choice("answer", key, text, text=text) for key, text in offered),
            Choice("answer", "w", "write an answer", prompt="Answer"),
            Choice("deny", "n", "decline"),
        ]
