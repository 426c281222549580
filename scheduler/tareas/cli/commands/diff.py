"""Printing what a run has changed."""

import sys

from tareas.changes import wording
from tareas.cli.output.diffs import STYLES
from tareas.cli.session import SEE_RUNS, ConfigOption, JsonOption, RunArgument, not_a_task, opened
from tareas.console.output import print_json, remark, say, warn
from tareas.operations.runs import diffs
from tareas.text import counted, visible


def diff_command(run: RunArgument, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Print what a run changed or asks to, as a patch."""
    with opened(config) as ctx, not_a_task(ctx, run, SEE_RUNS):
        found = diffs.get(ctx, run)
    if as_json:
        print_json(found)
        return
    remark(f"{wording.state(found)}: {wording.headline(found)}. {found.problem or ''}".strip())
    if sys.stdout.isatty():
        for line in found.patch.split("\n")[:-1]:
            say(visible(line.expandtabs(4)), STYLES.get(line[:1]))
    else:
        # Whatever the locale is, since `git apply` compares bytes.
        sys.stdout.buffer.write(found.patch.encode())
        sys.stdout.buffer.flush()
    for lack, files in (
        ("leaves out what is too large", [file for file in found.files if file.too_large]),
        ("has secrets masked", [file for file in found.files if file.masked]),
    ):
        if files:
            names = ", ".join(map(wording.name, files[: wording.FEW_FILES]))
            warn(f"The patch {lack}, in {counted(len(files), 'file')}: {names}")
