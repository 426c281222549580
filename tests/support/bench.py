"""A site whose beat and worker steps a test takes itself, in its own process, to set their order exactly."""

import logging
from functools import cached_property

from tareas.service.known_secrets import mask_for
from tareas.service.logs import ErrorLog
from tareas_beat.jobs import deadlines
from tareas_beat.jobs.firing import Firer
from tareas_workers import claim, work
from tareas_workers.drain import Drain
from tareas_workers.runs.slots import Slots
from tests.support.site import Site, now


class Outbox(list):
    """Stands where the broker would: the tests that use this are about what is stored."""

    def publish(self, outgoing, stamp):
        self.extend(outgoing)


class Bench(Site):
    @cached_property
    def slots(self):
        return Slots("bench", 32)

    def claim(self, run):
        return claim.claim(self.ctx, run.id, self.slots, Drain())

    def carry_on(self, attempt):
        work.work(attempt, mask_for(self.ctx.settings), self.slots)
        return self.transcript(attempt.run)

    def resume(self, run):
        """Take a queued run as far as it goes, and return its transcript."""
        attempt = self.claim(run)
        return self.carry_on(attempt) if attempt else self.transcript(run)

    def work(self, task):
        return self.resume(self.scheduler.run(task.id))

    def fire(self, at=None):
        """Fire what is due by `at`, and return the runs that this made, oldest first."""
        before = {run.id for run in self.scheduler.runs(limit=None)}
        self.published = Outbox()
        firer = Firer(self.ctx, self.published)
        while firer.fire(at or now()):
            pass
        return [run for run in reversed(self.scheduler.runs(limit=None)) if run.id not in before]

    def check_deadlines(self):
        errors = ErrorLog(logging.getLogger(__name__))
        deadlines.remind_and_expire(self.ctx, errors)
        deadlines.alert_overdue(self.ctx, errors)

    def notices(self):
        """The title and body of each delivery, oldest first."""
        return [tuple(row) for row in self.sql("SELECT title, body FROM deliveries ORDER BY seq")]

    def titles(self):
        return [title for title, _ in self.notices()]
