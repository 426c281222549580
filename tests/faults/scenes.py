"""What the fault tests share."""

import json

import psutil

from tests.support.servers import wait_for

MODEL = "openai-chat:gpt-4o-mini"
# A worker that is to be lost gets a short lease. The others get one that no busy machine lets lapse.
SHORT_LEASE = "[worker]\nlease_secs = 4\n"
CONFIG = """
[scheduler]
tick_interval_secs = 1

[worker]
lease_secs = 120
"""


def other_config(cluster, toml):
    """The environment of a process that reads a config file of its own."""
    path = cluster.folder / f"config-{len(cluster.children)}.toml"
    path.write_text(toml)
    return {"TAREAS_CONFIG": str(path)}


def lines(file):
    return file.read_text().splitlines() if file.exists() else []


def json_lines(child):
    whole_lines = child.log.split("\n")[:-1]
    return [json.loads(line) for line in whole_lines if line.startswith("{")]


class Hold:
    """A command that starts a child process and lasts until it is released."""

    def __init__(self, folder, name="hold"):
        self._pids, self._release = folder / f"{name}.pids", folder / f"{name}.release"
        self.command = (
            f"sleep 600 & echo $$ $! >> {self._pids}; "
            f"until [ -e {self._release} ]; do sleep 0.2; done; kill $!"
        )

    @property
    def starts(self):
        return len(lines(self._pids))

    def wait_until_started(self):
        pids = wait_for(lambda: lines(self._pids), what="the command to start")[0]
        self._processes = [psutil.Process(int(pid)) for pid in pids.split()]

    def release(self):
        self._release.touch()

    def wait_until_gone(self):
        wait_for(lambda: all(map(_is_over, self._processes)), what="the command's processes to end")


def _is_over(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def read(site, query):
    """Unlike `site.sql`, this takes no lock and does not wake beat."""
    with site.ctx.db.read() as tx:
        return tx.connection.exec_driver_sql(query).all()


def column(cluster, run, name):
    return read(cluster, f"SELECT {name} FROM runs WHERE id = '{run.id}'")[0][0]


def commands_of(transcript):
    return [step.status for step in transcript.steps if step.kind == "command"]


def wait_for_ticks(cluster, count):
    """Let beat take so many full looks, for a test that something does not happen."""
    seen = set()

    def ticked():
        seen.update(row[0] for row in read(cluster, "SELECT seen_at FROM processes WHERE role = 'beat'"))
        return len(seen) > count

    wait_for(ticked, what=f"{count} ticks")


def queue_length(redis):
    with redis.client() as client:
        return client.llen("tareas")


def wait_until_published(cluster, count):
    query = "SELECT count(*) FROM runs WHERE published_at IS NOT NULL"
    wait_for(lambda: read(cluster, query)[0][0] == count, what=f"{count} runs to be marked as published")
