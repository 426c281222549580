"""Checks the database against three things it did not write: the orders, the ledger and the workers' logs."""

from collections import Counter, defaultdict
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import select

from tareas.store import schema
from tests.chaos.event_audit import EventAudit
from tests.chaos.load import label_in
from tests.faults.scenes import json_lines, lines

_SLOT = timedelta(seconds=2)


class Entry(NamedTuple):
    """A line of the ledger."""

    offset: int
    task_id: str
    run_id: str
    label: str
    input: str = ""


class Audit:
    def __init__(self, rig, load, watch):
        self._rig, self._load, self._watch = rig, load, watch
        self._logs = {child: json_lines(child) for child in rig.cluster.children}
        self.steps, self._runs_of = defaultdict(dict), defaultdict(list)
        with rig.ctx.db.read() as tx:
            self.runs = {run.id: run for run in tx.execute(select(schema.runs).order_by("due_at"))}
            self._tasks = {task.id: task for task in tx.execute(select(schema.tasks))}
            commands = (schema.steps.c.kind == "command", schema.steps.c.status != "refused")
            for step in tx.execute(select(schema.steps).where(*commands)):
                self.steps[step.run_id][label_in(step.text)] = step.status
        for run in self.runs.values():
            self._runs_of[run.task_id].append(run)
        self.entries, offset = [], 0
        for line in lines(load.ledger):
            self.entries.append(Entry(offset, *line.split(maxsplit=3)))
            offset += len(line.encode()) + 1
        self._written = Counter((entry.run_id, entry.label) for entry in self.entries)
        self._events = EventAudit(load, self.runs, self.entries)

    def findings(self):
        return {
            "runs lost": [*self._lost(), *self._events.lost()],
            "runs doubled": [*self._doubled(), *self._events.doubled()],
            "commands repeated": [*self._repeated()],
            "commands run without approval": [*self._unapproved()],
            "changes half applied": [*self._load.applies.half_applied(self.runs.values())],
            "changes applied twice": [*self._load.applies.applied_twice(self.runs.values())],
            "runs stuck": [*self._stuck()],
            "standstills unnoticed": self._watch.findings(),
            "other faults": [*self._other()],
        }

    def _lost(self):
        for task_id, order in self._load.orders.items():
            if order.oneshot and not self._runs_of[task_id]:
                yield f"task {task_id} never ran"
        yield from (f"run {run_id} has vanished" for run_id in self._load.by_hand - self.runs.keys())
        yield from (f"no run stands for {slot}" for slot, surplus in self._seams() if surplus < timedelta(0))
        for run in self.runs.values():
            steps = self.steps[run.id]
            for label in self._load.orders[run.task_id].labels:
                if steps.get(label) == "done" and not self._written[run.id, label]:
                    yield f"run {run.id} reports command {label}, which never ran"
                elif run.status == "succeeded" and label not in steps:
                    yield f"run {run.id} succeeded without command {label}"
            if run.finished_at and not self._has_cause(run):
                yield f"run {run.id} {run.status} without a cause: {run.reason}"

    def _has_cause(self, run):
        statuses = self.steps[run.id].values()
        if run.status == "failed":
            cut_short = run.model == "script" and {"interrupted", "denied"} & set(statuses)
            # An agent's run fails only if none of its commands ran to its end, or the last was denied.
            cut_short = cut_short or ("interrupted" in statuses and "done" not in statuses)
            last = map(self.steps[run.id].get, self._load.orders[run.task_id].labels[-1:])
            cut_short = cut_short or "denied" in last
            said = "was interrupted" in run.reason or "was denied" in run.reason
            return (cut_short and said) or run.crashes == 3 or "Refused by the trial" in run.reason
        if run.status == "skipped" and run.reason == "The task was paused before it began.":
            return run.seq > self._load.last_of_storm and not run.manual and not statuses
        if run.status == "skipped":
            return run.task_name in ("skip", "queue") and run.reason.startswith("Overlap")
        return run.status == "succeeded" or run.id in self._load.cancelled

    def _seams(self):
        """By how much each run of a recurring task reaches back past the slot that came next."""
        for task in self._load.recurring:
            expected = task.next_run_at
            for run in self._runs_of[task.id]:
                yield f"{task.name} at {expected}", expected - (run.missed_from or run.due_at)
                expected = run.due_at + _SLOT
            yield f"{task.name} at {expected}", expected - self._tasks[task.id].paused_run_at

    def _doubled(self):
        wrote = defaultdict(set)
        for entry in self.entries:
            wrote[entry.task_id].add(entry.run_id)
        for task_id, order in self._load.orders.items():
            run_ids = wrote[task_id] | {run.id for run in self._runs_of[task_id]}
            if order.oneshot and len(run_ids) > 1:
                yield f"task {task_id} ran {len(run_ids)} times"
        started_by_events = {*self._load.links, *self._load.sender.sent.values()}
        manual = {run.id for run in self.runs.values() if run.manual and run.task_id not in started_by_events}
        yield from (f"nobody asked for run {run_id}" for run_id in manual - self._load.by_hand)
        yield from (f"two runs stand for {slot}" for slot, surplus in self._seams() if surplus > timedelta(0))
        yield from self._writes_by_former_workers()

    def _writes_by_former_workers(self):
        for child, log in self._logs.items():
            for line in log:
                if line["process"] != "worker" or not (run := self.runs.get(line.get("run_id"))):
                    continue
                news = line["message"].removeprefix(f"{run.task_name}: ")
                if news.startswith(("succeeded", "failed")) and not run.worker.endswith(f":{child.pid}"):
                    yield f"run {run.id} belonged to {run.worker}, but process {child.pid} ended it"
                if news.startswith("Its worker stopped") and child.pid not in self._rig.terminated:
                    yield f"run {run.id} was put back in the queue by process {child.pid}, which had lost it"

    def _repeated(self):
        for (run_id, label), count in self._written.items():
            if count > 1:
                yield f"run {run_id} ran command {label} {count} times"

    def _unapproved(self):
        for offset, task_id, run_id, label, _ in self.entries:
            approved_at = self._load.approved.get((run_id, label), float("inf"))
            if not self._load.orders[task_id].trusted and offset < approved_at:
                yield f"run {run_id} ran command {label} without approval"
            elif self.steps[run_id].get(label) not in ("started", "done", "interrupted"):
                yield f"run {run_id} ran command {label}, which its journal never admitted"

    def _stuck(self):
        for run in self.runs.values():
            if not run.finished_at:
                yield f"run {run.id} is still {run.status}"
            elif "started" in self.steps[run.id].values():
                yield f"run {run.id} has ended, but one of its commands has not"

    def _other(self):
        yield from self._rig.errors
        hurt = self._rig.killed | self._rig.terminated | set(map(int, lines(self._rig.folder / "victims")))
        for child, log in self._logs.items():
            if not child.alive and child.pid not in hurt:
                yield f"the process that logs to {child.log_path.name} ended by itself"
            if any("trace" in line for line in log) or "Traceback" in child.log:
                yield f"{child.log_path.name} holds a traceback"
