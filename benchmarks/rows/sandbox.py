"""What the sandbox adds to each command of a real run, with its mounts, its limits and the git guard."""

import subprocess

COMMANDS = 40
FILES_IN_A_FOLDER = 20
# The git guard walks the whole working folder, so its size counts.
USUAL, LARGE = 1_000, 50_000


def measure(rig, report):
    """What the sandbox adds to a command, in a usual repository and in a large one."""
    commands = rig.size(COMMANDS, least=3)
    script = "\n".join(["$ true"] * commands)
    with rig.cluster("sqlite") as cluster:
        cluster.start()
        for size in (USUAL, LARGE):
            files = rig.size(size)
            options = {"model": "script", "trusted": True, "workdir": str(_repository(rig, files))}
            plain, sandboxed = (
                cluster.create(script, name=f"{size} {on}", schedule="manual", sandbox=on, **options)
                for on in (False, True)
            )
            # The first pass loads what a worker imports on demand.
            _, *trials = [
                (_run_ms(cluster, sandboxed) - _run_ms(cluster, plain)) / commands
                for _ in range(rig.repeat + 1)
            ]
            added = report.figure(f"Added, in {files:,} files", trials, "ms")
            if size == USUAL:
                report.target("What the sandbox adds", added, "ms", at_most=30)
    report.note(f"A trial is a script of {commands} commands, run with the sandbox and without.")


def _repository(rig, files):
    top = rig.new_folder()
    subprocess.run(["git", "init", "--quiet", top], check=True)
    for number in range(files):
        (folder := top / str(number // FILES_IN_A_FOLDER)).mkdir(exist_ok=True)
        (folder / str(number)).touch()
    return top


def _run_ms(cluster, task):
    run = cluster.finish(task)
    assert run.status == "succeeded", run.reason
    return 1000 * (run.finished_at - run.started_at).total_seconds()
