"""`attach`: stores a file of the working folder with the run."""

import os
import re
from datetime import timedelta
from pathlib import Path, PurePath

from tareas.operations.approvals.permits import Action
from tareas.records import Step
from tareas.store.engine.database import Transaction
from tareas.store.runs import files, steps
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks.tasks import StoredTask
from tareas.text import one_line
from tareas.text.masking import Mask
from tareas.text.sizes import file_size, format_size
from tareas_workers.effects import gate
from tareas_workers.runs.attempt import Attempt, new_step
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema
from tareas_workers.workspace import folder_files
from tareas_workers.workspace.workspace import Workspace

LARGEST_FILE = 10 * 1024**2
MOST_IN_A_RUN = 25 * 1024**2
MOST_FILES = 20
_LONGEST_PATH = 4096
_CALL = "attach "
# File times come from a coarser clock than the journal's.
_CLOCK_SLACK = timedelta(milliseconds=20)


def _attach(use: Use) -> Step:
    attempt, mask, given = use.attempt, use.commands.mask, use.arguments.get("path")
    if not isinstance(given, str) or not 0 < len(given.strip()) <= _LONGEST_PATH:
        raise BadCallError("path must name a file in the working folder, such as report.csv.")
    file = _read(use.commands.workspace, given.strip())
    if (path := mask(str(file.path))) != str(file.path) or one_line(path) != path:
        raise BadCallError("Its name holds a secret, or characters that cannot be shown. Rename it.")
    content, name = _masked(file.content, mask), _name_for(attempt, path)
    _check_room(attempt, name, max(len(content), len(file.content)))
    told = f"Attached as {name} ({file_size(len(content))}). It goes to the owner with your answer."
    told += " A secret in it was masked." if content != file.content else ""

    started = None
    if not _is_the_tasks_own(attempt, file):
        action, folder = Action("tool", _CALL + path), str(use.commands.workspace.folder)
        started = gate.admit(attempt, gate.Proposal(use.place, "tool", action, workdir=folder), mask)
        if started.status != "started":
            return started

    def store(tx: Transaction, _: StoredTask, run: StoredRun) -> Step:
        files.put(tx, run.id, name, content)
        if started:
            step = started.model_copy(update={"status": "done", "output": told, "finished_at": tx.now})
            steps.close(tx, run.id, step)
        else:
            steps.add(tx, run, step := new_step(tx.now, use.place, "tool", "done", _CALL + path, output=told))
        return step

    if started:
        attempt.steps[use.place] = attempt.write(store)
    else:
        attempt.journal(use.place, store)
    return attempt.steps[use.place]


def _place_of(workspace: Workspace, given: str) -> tuple[Path, str]:
    """The folder on the host that holds the file as the run sees it, and its path."""
    if workspace.view is None or "\0" in given:
        return workspace.real_folder, given
    if found := workspace.view.locate(workspace.real_folder / os.path.expanduser(given)):  # noqa: PTH111
        return found[0], str(found[1])
    raise BadCallError("There is no such file in the working folder.")


def _read(workspace: Workspace, given: str) -> folder_files.FolderFile:
    try:
        file = folder_files.read(
            *_place_of(workspace, given), hidden=workspace.never_read, most=LARGEST_FILE + 1
        )
    except folder_files.UnreadableFileError as error:
        raise BadCallError(
            f"{error} Attach a file of the working folder, or an archive of several."
        ) from None
    if file.hard_links > 1:
        raise BadCallError("That file has another hard link, which may be outside the working folder.")
    return file


def _is_the_tasks_own(attempt: Attempt, file: folder_files.FolderFile) -> bool:
    """Whether the task's own allowed commands wrote the file.

    Attaching any other file is like `cat`, and may need approval.
    """
    return not attempt.options.workdir or any(
        step.started_at - _CLOCK_SLACK <= file.changed_at <= step.finished_at
        for step in attempt.steps.values()
        # An interrupted command's end is only the time at which that was noticed.
        if step.permit and step.kind != "tool" and step.finished_at and step.status != "interrupted"
        if not step.read_only
    )


def _masked(content: bytes, mask: Mask) -> bytes:
    """Masking would break a file that is not plain text."""
    # Without its NULs, UTF-16 shows its secrets too.
    text = content.replace(b"\0", b"").decode(errors="surrogateescape")
    if (masked := mask(text)) == text:
        return content
    if b"\0" in content or re.search("[\udc80-\udcff]", text):
        raise BadCallError("It holds a secret, which can be masked only in UTF-8 text.")
    return masked.encode()


def _name_for(attempt: Attempt, path: str) -> str:
    """The same path again replaces its file. Another with the same last name gets a number."""
    done = (step for _, step in sorted(attempt.steps.items()) if (step.kind, step.status) == ("tool", "done"))
    earlier = [step.text.removeprefix(_CALL) for step in done if step.text.startswith(_CALL)]
    names: dict[str, str] = {}
    for each in dict.fromkeys([*earlier, path]):
        plain = PurePath(PurePath(each).name.replace("\\", "_"))
        tries = [plain.name, *(f"{plain.stem}-{number}{plain.suffix}" for number in range(2, len(names) + 2))]
        names[each] = next(name for name in tries if name not in names.values())
    return names[path]


def _check_room(attempt: Attempt, name: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise BadCallError(f"It is larger than {format_size(LARGEST_FILE)}, the limit for a file.")
    others = [file for file in attempt.read(lambda tx: files.of_run(tx, attempt.run.id)) if file.name != name]
    if len(others) >= MOST_FILES or size + sum(file.size for file in others) > MOST_IN_A_RUN:
        raise BadCallError(f"A run can attach {MOST_FILES} files, of {format_size(MOST_IN_A_RUN)} together.")


ATTACH = BuiltIn(
    "attach",
    f"Send the task's owner a finished file from the working folder, of up to {format_size(LARGEST_FILE)}. "
    "They cannot open a path, so attach what they should get.",
    schema(["path"], path={"type": "string", "description": "Such as report.csv."}),
    _attach,
    optional=True,
)
