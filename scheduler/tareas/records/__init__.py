"""What Tareas returns. The fields of these objects are also its JSON."""

from tareas.records.approval import Approval, ApprovalStatus, Grant, GrantKind, Verdict
from tareas.records.base import Dollars, Page, PersonRole, Record
from tareas.records.delivery import Delivery, Level
from tareas.records.diff import ChangedFile, Commit, Diff
from tareas.records.installation import Day, Event, Process
from tareas.records.run import UNFINISHED, Cause, File, Run, RunStatus
from tareas.records.spend import TaskSpend
from tareas.records.step import Permit, SecretRequest, Step, StepKind, StepStatus
from tareas.records.task import Source, Task, TaskState, TaskStatus, Trouble, TroubleKind
from tareas.records.transcript import Transcript

__all__ = [
    "UNFINISHED",
    "Approval",
    "ApprovalStatus",
    "Cause",
    "ChangedFile",
    "Commit",
    "Day",
    "Delivery",
    "Diff",
    "Dollars",
    "Event",
    "File",
    "Grant",
    "GrantKind",
    "Level",
    "Page",
    "Permit",
    "PersonRole",
    "Process",
    "Record",
    "Run",
    "RunStatus",
    "SecretRequest",
    "Source",
    "Step",
    "StepKind",
    "StepStatus",
    "Task",
    "TaskSpend",
    "TaskState",
    "TaskStatus",
    "Transcript",
    "Trouble",
    "TroubleKind",
    "Verdict",
]
