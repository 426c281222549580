"""The work that the cluster is given, and the person who decides on it."""

import random
from contextlib import suppress
from dataclasses import dataclass

from tareas.errors import ConflictError
from tareas.operations import tasks
from tareas.operations.runs import runs
from tests.chaos.applies import Applies
from tests.chaos.provider import Provider
from tests.chaos.rig import patiently
from tests.chaos.sender import Sender
from tests.faults.scenes import MODEL

# A command with this label is denied.
FORBIDDEN = "forbidden"


@dataclass(frozen=True)
class Order:
    """A task as it was asked for. Each label stands for one command."""

    labels: tuple[str, ...]
    trusted: bool
    oneshot: bool
    with_model: bool


@dataclass(frozen=True)
class Link:
    """The task that another follows, and the endings that it follows."""

    after: str
    statuses: tuple[str, ...]


class Load:
    def __init__(self, rig, seed):
        self._rig, self._random = rig, random.Random(f"load {seed}")
        self.ledger = rig.folder / "ledger"
        self.ledger.touch()
        self.orders, self.recurring, self.by_hand, self.cancelled = {}, [], set(), set()
        # For each approved (run, label), how long the ledger was when the approval was given.
        self.approved = {}
        self.sender, self.links = Sender(rig, seed), {}
        self.provider, self.applies = Provider(rig.model), Applies(rig)
        # Every run up to this one had time to end before the recurring tasks were paused.
        self.last_of_storm = float("inf")

    def start(self):
        for overlap in ("skip", "queue", "allow"):
            self.recurring.append(self._order(overlap, "every 2s", ("a", "b"), overlap=overlap))
        self.recurring.append(self._order("model", "every 2s", ("a",), overlap="allow", model=MODEL))
        self._manual = self._order("by hand", "0 0 29 2 *", ("a",), overlap="allow")
        self._order_events()
        self._rig.keep_doing(self._decide)

    def _order_events(self):
        """A webhook whose runs take turns, and one that starts a chain of three."""
        plain = {"schedule": "manual", "labels": ("a",), "with_input": True}
        linked = plain | {"overlap": "allow", "ending": "; sleep 0.3; echo $TAREAS_RUN_ID"}
        self._in_turn = self._order("in turn", **plain, ending="; true")
        self._first = self._order("first", **linked)
        second = self._order("second", **linked, after="first")
        third = self._order("third", **linked, after="second", after_on="any", model=MODEL)
        self.links[second.id] = Link(self._first.id, ("succeeded",))
        self.links[third.id] = Link(second.id, ("succeeded", "failed"))
        for task in (self._in_turn, self._first):
            self.sender.connect(task)

    def submit(self, count):
        while count > 0:
            name, draw = f"job {len(self.orders) + len(self.by_hand)}", self._random.random
            count -= 1
            if (kind := draw()) < 0.02:
                self.sender.send(self._in_turn)
                continue
            if kind < 0.1:
                self.sender.send(self._first)
                count -= len(self.links)
                continue
            if kind < 0.2:
                self.by_hand.add(patiently(runs.start, self._rig.ctx, self._manual.id, key=name).id)
                continue
            labels, trusted = ("a", "b", "c")[: self._random.randint(1, 3)], draw() < 0.8
            if not trusted and draw() < 0.4:
                labels += (FORBIDDEN,)
            schedule, model = f"in {self._random.randint(1, 2)}s", MODEL if draw() < 0.2 else "script"
            self._order(name, schedule, labels, trusted=trusted, model=model)

    def submit_killer(self, name):
        """Each of its commands kills the worker, and notes which one that was."""
        ending = f"; echo $PPID >> {self._rig.folder / 'victims'}; kill -9 $PPID; sleep 60"
        return self._order(name, "in 1s", ("a", "b", "c", "d"), model=MODEL, ending=ending)

    def submit_apply(self, name, writes):
        task = self.applies.submit(name, writes)
        self.orders[task.id] = Order((), trusted=True, oneshot=True, with_model=False)
        return task

    def submit_crowd(self, name):
        for number in range(10):
            self._order(f"{name}, {number}", "in 1s", ("a",), model=MODEL, ending="; true")

    def stop_recurring(self):
        for task in self.recurring:
            patiently(self._rig.cluster.scheduler.pause, task.id)

    def _order(
        self,
        name,
        schedule,
        labels,
        *,
        trusted=True,
        model="script",
        ending=None,
        with_input=False,
        **options,
    ):
        given = ' $(<"$TAREAS_INPUT_FILE")' if with_input else ""
        commands = [
            f"$ echo $TAREAS_TASK_ID $TAREAS_RUN_ID {label}{given} >> {self.ledger}"
            # A slow command comes after its effect, so that a repeat would show.
            + (ending or ("; sleep 2" if self._random.random() < 0.08 else ""))
            for label in labels
        ]
        values = {"name": name, "schedule": schedule, "prompt": "\n".join(commands)}
        values |= {"trusted": trusted, "model": model, **options}
        task = patiently(tasks.create, self._rig.ctx, values, key=name).task
        self.orders[task.id] = Order(labels, trusted, schedule.startswith("in "), model == MODEL)
        return task

    def _decide(self):
        scheduler = self._rig.cluster.scheduler
        for approval in patiently(scheduler.approvals):
            label = None if approval.kind == "changes" else label_in(approval.command)
            # Its run may have been cancelled, or the database may have gone down just as it committed.
            with suppress(ConflictError):
                if label is None:
                    patiently(scheduler.approve, approval.id)
                elif label == FORBIDDEN:
                    patiently(scheduler.deny, approval.id)
                else:
                    self.approved.setdefault((approval.run_id, label), self.ledger.stat().st_size)
                    patiently(scheduler.approve, approval.id)


def label_in(command):
    return command.split()[3]
