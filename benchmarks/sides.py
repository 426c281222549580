"""Things that do whole runs, and take turns at it."""

from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import partial

from benchmarks import usage
from tareas.config.settings import WorkerTable

SLOTS = WorkerTable().concurrency


class Side:
    """`work` does so many runs and returns the seconds that they took. A trial is `count` runs."""

    def __init__(self, name, work, count, pids):
        self.name, self.work, self.count, self.pids = name, work, count, pids
        self.rates, self.costs = [], defaultdict(list)

    def warm_up(self):
        self.work(min(self.count, 2 * SLOTS))

    def trial(self):
        """Returns the runs a second."""
        before = {part: usage.family_cpu_seconds(pid) for part, pid in self.pids.items()}
        rate = self.count / self.work(self.count)
        after = {part: usage.family_cpu_seconds(pid) for part, pid in self.pids.items()}
        self.rates.append(rate)
        for part in self.pids:
            self.costs[part].append(1000 * (after[part] - before[part]) / self.count)
        return rate

    def tell(self, report):
        report.figure(self.name, self.rates, "runs/s")
        for part, trials in self.costs.items():
            report.figure(f"{self.name}, CPU of {part}", trials, "ms/run")


class PeerSide(ExitStack):
    """Another product's turns. `side` is None once it has been left out for crashing."""

    def __init__(self, name, start, report):
        super().__init__()
        self.side, self._start, self._try = None, start, partial(report.try_peer, name)

    def warm_up(self):
        self.side = self._try(self._started)

    def trial(self):
        if self.side and not self._try(self.side.trial):
            self.side = None
            # Its last checks would fail too.
            with suppress(Exception):
                self.close()

    def tell(self, report):
        if self.side:
            self.side.tell(report)

    def _started(self):
        with ExitStack() as stack:
            side = stack.enter_context(self._start())
            side.warm_up()
            self.push(stack.pop_all())
            return side


def take_turns(rig, report, sides):
    """In turns, since a shared host's speed drifts by more than the difference between them."""
    for side in sides:
        side.warm_up()
    for _ in range(rig.repeat):
        for side in sides:
            side.trial()
    for side in sides:
        side.tell(report)


def compare(report, side, other, unit, at_least):
    """`unit` is % or x."""
    label, factor = f"{side.name} against {other.name}", 100 if unit == "%" else 1
    ratios = [factor * rate / beside for rate, beside in zip(side.rates, other.rates, strict=True)]
    report.target(label, report.figure(f"{label}, by turn", ratios, unit), unit, at_least=at_least)
