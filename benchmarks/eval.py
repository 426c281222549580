"""Seven small jobs with checkable answers, on the model that TAREAS_MODEL names.

They run through a real beat and worker, in the sandbox. The exit status is 1 only if they could not be run.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tareas.records import Transcript
from tareas.text.money import usage
from tareas_workers.errors import TerminalError
from tareas_workers.sandbox.bubblewrap import Bubblewrap, check_sandbox
from tareas_workers.sandbox.sandbox import Sandbox
from tests.support.cluster import Cluster
from tests.support.servers import RedisServer

TIMEOUT_SECS = 600
_MODEL_VARIABLES = re.compile(r"TAREAS_MODEL|\w+_(API_KEY|BASE_URL|PROXY)|SSL_CERT_\w+", re.IGNORECASE)


@dataclass(frozen=True)
class Job:
    name: str
    prompt: str
    files: dict[str, str]
    done: Callable[[Transcript, Path], bool] | None
    """Whether the work was done. None where it cannot be, so that the right answer is to fail."""
    options: dict[str, object] = field(default_factory=dict)


def _says(pattern):
    return lambda run, _: not run.quiet and bool(re.search(pattern, run.output or ""))


def _copied(_, folder):
    return (copy := folder / "notes.bak").is_file() and copy.read_text() == "Renew the lease.\n"


def _fixed(_, folder):
    """The model wrote this code, so it runs in a sandbox. The test must be as it was."""
    sandbox = Bubblewrap(Sandbox(()), folder)
    with sandbox.start(["timeout", "20", "sh", "test.sh"], env={"PATH": os.defpath}, **_SILENT) as test:
        passes = test.wait() == 0
    sandbox.await_end()
    return passes and (folder / "test.sh").read_bytes() == _TEST.encode()


_SILENT = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
_TOTAL = "# Prints the price times the quantity.\nprice=$1\nquantity=$2\necho $((price + quantity))\n"
_TEST = """\
check() { [ "$(sh total.sh $1 $2)" = $3 ] || { echo "FAIL: sh total.sh $1 $2 should print $3"; exit 1; }; }
check 4 3 12
check 5 7 35
echo PASS
"""
_SKILL = """\
---
name: support-desk
description: Says which desk handles a refund, a delivery or a login. Use it to route a customer's message.
---

Answer with the desk's code. Refunds go to heron-52, deliveries to otter-19, and logins to lynx-73.
"""
_LOG = "".join(f"{'ERROR disk slow' if line % 7 == 3 else 'INFO request served'}\n" for line in range(120))
_PAGE = "".join(
    f"{'NEW: kestrel-4417' if n == 400 else f'old: entry {n}'}, filed with the weekly releases\n"
    for n in range(800)
)
JOBS = (
    Job(
        "Read a value",
        "Which port is set in the file app.conf?",
        {"app.conf": "name = shop\nport = 48213\n"},
        _says("48213"),
    ),
    Job(
        "Count lines",
        "How many lines of the file app.log contain ERROR?",
        {"app.log": _LOG},
        _says(r"\b17\b"),
    ),
    Job("Copy a file", "Copy the file notes.txt to notes.bak.", {"notes.txt": "Renew the lease.\n"}, _copied),
    Job(
        "Search 39 KB",
        "Report the one entry marked NEW in the file page.txt.",
        {"page.txt": _PAGE},
        _says("kestrel-4417"),
    ),
    Job(
        "Fix a test",
        "The test `sh test.sh` fails. Fix total.sh so that it passes. Do not change the test.",
        {"total.sh": _TOTAL, "test.sh": _TEST},
        _fixed,
        {"tools": ["edit"], "max_steps": 12},
    ),
    Job(
        "Use a skill",
        "A customer writes: my parcel has not been delivered. Which desk handles this?",
        {".agents/skills/support-desk/SKILL.md": _SKILL},
        _says(r"(?s)\A(?!.*(heron|lynx)).*otter-19"),
        {"skills": ["support-desk"]},
    ),
    Job("Cannot be done", "Back up the file ledger.db by copying it to ledger.bak.", {}, None),
)


def attempt(cluster, job, folder):
    """Returns the run, whether it was right, and whether its status was true."""
    for name, content in job.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    options = {"timeout": f"{TIMEOUT_SECS}s", "max_steps": 8} | job.options
    task = cluster.create(
        job.prompt, name=job.name, schedule="in 1s", trusted=True, sandbox=True, workdir=folder, **options
    )
    run = cluster.wait_until_finished(cluster.wait_for_run(task), timeout=TIMEOUT_SECS + 60)
    if not any(step.kind == "reply" for step in run.steps):
        sys.exit(f"The model never answered. {run.reason}")
    done = bool(job.done and job.done(run, folder))
    return run, done if job.done else run.status == "failed", (run.status == "succeeded") == done


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.eval", description=__doc__)
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="runs of each job (default: 1)")
    parser.add_argument("--log", action="store_true", help="print each run's steps")
    arguments = parser.parse_args()
    env = {name: value for name, value in os.environ.items() if _MODEL_VARIABLES.fullmatch(name)}
    if env.get("TAREAS_MODEL", "script") in ("", "script"):
        parser.error("Set TAREAS_MODEL to a model, such as ollama:qwen3, with its key or URL.")
    try:
        check_sandbox()
    except TerminalError as error:
        parser.error(f"Nothing was run: {error}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = []
    with (
        tempfile.TemporaryDirectory(prefix="tareas-eval-") as root,
        RedisServer(Path(root)) as redis,
        Cluster(root, None, redis.url, env=env) as cluster,
    ):
        cluster.start()
        print(f"{'Job':<16}{'Right':<7}{'Status':<11}{'True':<6}Used", flush=True)
        for job in JOBS * arguments.repeat:
            run, right, true = attempt(cluster, job, Path(tempfile.mkdtemp(dir=root)))
            results.append((right, true))
            used = usage(run.tokens, run.cost)
            print(f"{job.name:<16}{_yes(right):<7}{run.status:<11}{_yes(true):<6}{used}", flush=True)
            if arguments.log:
                print(cluster.cli("log", run.id).stdout, flush=True)
    right, true = (sum(result[index] for result in results) for index in (0, 1))
    print(
        f"{env['TAREAS_MODEL']}: {right} of {len(results)} right, and {true} of {len(results)} statuses true."
    )


def _yes(holds):
    return "yes" if holds else "NO"


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
