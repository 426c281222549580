"""A site with real beat and worker processes."""

import itertools
import signal
import subprocess

from tareas.operations.health import status
from tests.support.servers import wait_for
from tests.support.site import BIN, Site


class Child:
    def __init__(self, command, env, log_path, cwd):
        self.command, self.env, self.log_path = command, env, log_path
        with log_path.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self.process.pid

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def alive(self):
        return self.process.poll() is None

    def wait_for_log(self, words, timeout=90):
        def said():
            alive = self.alive
            assert words in self.log or alive, f"{self.command} ended before saying {words!r}:\n{self.log}"
            return words in self.log

        wait_for(said, timeout=timeout, what=f"{words!r} in {self.log_path}")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def terminate(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(90)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def end(self):
        """As gently as it allows, since it may have children of its own to stop."""
        self.thaw()
        self.process.terminate()
        try:
            self.process.wait(15)
        except subprocess.TimeoutExpired:
            self.kill()


class Cluster(Site):
    """Starts nothing by itself, and ends whatever it started."""

    def __init__(self, folder, database_url=None, redis_url=None, *, config=None, env=None):
        redis = {"TAREAS_REDIS_URL": redis_url} if redis_url else {}
        super().__init__(folder, database_url, config=config, env=redis | (env or {}))
        self.children = []
        self._numbers = itertools.count(1)

    def close(self):
        for child in self.children:
            if "celery" in child.command[0] and "prefork" not in child.command:
                child.kill()
            else:
                child.end()
        super().close()

    def spawn(self, program, *arguments, env=None):
        """Start a program of the virtual environment, such as `tareas` or `celery`."""
        log_path = self.folder / f"{program}-{next(self._numbers)}.log"
        child = Child(
            [str(BIN / program), *map(str, arguments)], self.env | (env or {}), log_path, self.folder
        )
        self.children.append(child)
        return child

    def start_beat(self, *, env=None, wait=True):
        child = self.spawn("celery", "-A", "tareas_beat", "beat", env=env)
        return child.wait_for_log("Beat is ready") if wait else child

    def start_worker(self, *flags, env=None, wait=True):
        child = self.spawn("celery", "-A", "tareas_workers", "worker", *flags, env=env)
        return child.wait_for_log("Worker is ready") if wait else child

    def start(self, *worker_flags):
        """One beat and one worker."""
        self.worker = self.start_worker(*worker_flags, wait=False)
        self.beat = self.start_beat()
        self.worker.wait_for_log("Worker is ready")
        return self

    def kill_and_restart(self):
        self.beat.kill()
        self.worker.kill()
        self.start()

    def logs(self):
        return "\n".join(f"--- {child.log_path.name}\n{child.log[-6000:]}" for child in self.children)

    def status(self):
        return status.status(self.ctx)

    def run_now(self, task):
        return self.scheduler.run(task.id)

    def wait_for_run(self, task):
        """The task's first run."""
        query = "SELECT id FROM runs WHERE task_id = :task ORDER BY seq LIMIT 1"
        [(run_id,)] = wait_for(lambda: self.sql(query, task=task.id), what=f"a run of {task.name}")
        return self.scheduler.get_run(run_id)

    def wait_for_runs(self, task, count):
        """Oldest first."""
        wait_for(lambda: len(self.scheduler.runs(task.id)) >= count, what=f"{count} runs of {task.name}")
        return self.scheduler.runs(task.id)[::-1]

    def wait_for_approval(self, run):
        def asked():
            latest = self.scheduler.get_run(run.id)
            assert not latest.finished, f"The run ended without asking: {latest}"
            return next((a for a in self.scheduler.approvals() if a.run_id == run.id), None)

        return wait_for(asked, what="an approval")

    def wait_until_finished(self, run, timeout=60):
        wait_for(lambda: self.scheduler.get_run(run.id).finished, timeout=timeout, what="the run to finish")
        return self.transcript(run)

    def finish(self, task):
        """Run it now, and return the transcript."""
        return self.wait_until_finished(self.run_now(task))
