"""What Tareas returns. The fields of these objects are also its JSON."""

# ruff: noqa: F401
# mypy: implicit-reexport
from tareas.records.approval import Approval, ApprovalStatus, Grant, GrantKind, Verdict
from tareas.records.base import Dollars, Page, PersonRole, Record
from tareas.records.delivery import Delivery, Level
from tareas.records.diff import ChangedFile, Commit, Diff
from tareas.records.installation import Day, Event, FieldChange, Process
from tareas.records.run import UNFINISHED, Cause, File, Run, RunStatus
from tareas.records.spend import TaskSpend
from tareas.records.step import Permit, SecretRequest, Step, StepKind, StepStatus
from tareas.records.task import Note, Source, Task, TaskState, TaskStatus, Trouble, TroubleKind
from tareas.records.transcript import Given, Transcript
