"""`write_file` and `edit_file`: change a file, after a request that shows the diff."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from tareas.changes.describing import describe
from tareas.changes.versions import LARGEST_FILE, Edit, Version
from tareas.operations.approvals.permits import Action, Permits
from tareas.records import Diff, Step
from tareas.store.approvals import approvals
from tareas.store.schema.columns import UNSTORABLE
from tareas.text import counted
from tareas.text.masking import HIDDEN
from tareas.text.sizes import format_size
from tareas_workers.effects import files, gate
from tareas_workers.effects.files import File, FileError
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema
from tareas_workers.tools.read_file import PATH, READ_FILE, path_in, reading

_TOO_LARGE = f"larger than {format_size(LARGEST_FILE)}, the limit for an edit. Use terminal."
_CHANGED = "The file changed while the request waited, so the approval does not cover this. Read it again."
_UNSURE = "An edit of this file was interrupted and may have taken effect. Look with read_file first."


@dataclass(frozen=True)
class _Plan:
    """With a `content` to write, or else a `problem`."""

    file: File | None
    content: bytes | None = None
    told: str = ""
    problem: str = ""


def _write(use: Use) -> Step:
    content = _text_in(use, "content")
    told = f"Wrote {counted(len(content.splitlines()), 'line')}."
    return _change(use, WRITE_FILE.name, lambda _: (content, told), (None, content))


def _edit(use: Use) -> Step:
    old, new = _text_in(use, "old"), _text_in(use, "new")
    if not old or old == new:
        raise BadCallError("old must be text of the file, and new must differ. write_file makes a new file.")
    return _change(use, EDIT_FILE.name, partial(_replaced, old, new), (old, new))


def _text_in(use: Use, name: str) -> bytes:
    text = use.arguments.get(name)
    if not isinstance(text, str) or UNSTORABLE.search(text):
        raise BadCallError(f"{name} must be text.")
    if HIDDEN in text:
        raise BadCallError(
            f"{name} holds {HIDDEN}, which stands for a secret. Edit around it with edit_file."
        )
    if len(content := text.encode()) > LARGEST_FILE:
        raise BadCallError(f"{name} is {_TOO_LARGE}")
    return content


def _replaced(old: bytes, new: bytes, file: File) -> tuple[bytes, str]:
    if (content := file.content) is None:
        raise FileError(f"There is no such file. {file.note}".strip())
    if b"\0" in content:
        raise FileError("It is not UTF-8 text. Use terminal.")
    # Models write line feeds, and read_file shows them, whatever the file has.
    as_crlf = [text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new)]
    if b"\r\n" in content and (old not in content or content.count(b"\r\n") == content.count(b"\n")):
        old, new = as_crlf
    if (start := content.find(old)) < 0:
        raise FileError("old is not in the file. Copy it exactly, with its spaces and line breaks.")
    if content.find(old, start + 1) >= 0:
        raise FileError("old occurs more than once. Add the lines around it, so that it occurs once.")
    if not new.isascii() and content.decode(errors="ignore").encode() != content:
        raise FileError("It is not UTF-8, so new would mix two encodings in it. Use terminal.")
    line = content.count(b"\n", 0, start) + 1
    return content[:start] + new + content[start + len(old) :], f"Replaced the text at line {line}."


def _change(
    use: Use, tool: str, make: Callable[[File], tuple[bytes, str]], asked: tuple[bytes | None, bytes]
) -> Step:
    """`asked` is the text that the call itself takes out and puts in."""
    attempt, mask, path = use.attempt, use.commands.mask, path_in(use)
    text, plan = f"{tool} {path}", _plan(use, path, make)
    diff, remark = _shown(use, plan, asked)
    approval = attempt.read(lambda tx: approvals.at(tx, attempt.run.id, *use.place))
    if approval and approval.status == "approved" and approval.digest != (diff and diff.digest):
        return attempt.record(use.place, "edit", "refused", mask(text), _CHANGED)
    if plan.problem and not approval and _may_know(use, path, plan.file):
        return attempt.record(use.place, "edit", "done", mask(text), mask(plan.problem), exit_code=1)

    folder = str(use.commands.workspace.find_folder())
    proposal = gate.Proposal(
        use.place, "edit", Action("edit", text), None, folder, diff, remark and mask(remark)
    )
    refusal = _UNSURE if tool == EDIT_FILE.name and _is_unsure(use, path) else None
    step = gate.admit(attempt, replace(proposal, refusal=refusal, is_repeatable=True), mask)
    if step.status != "started":
        return step
    try:
        if plan.file is None or plan.content is None:
            raise FileError(plan.problem)
        note = files.write(use.commands, plan.file, plan.content)
    except FileError as error:
        return attempt.close(step, "done", mask(str(error)), 1)
    return attempt.close(step, "done", f"{plan.told} {note}".strip())


def _plan(use: Use, path: str, make: Callable[[File], tuple[bytes, str]]) -> _Plan:
    file = None
    try:
        file = files.read(use.commands, path, LARGEST_FILE + 1)
        if len(file.content or b"") > LARGEST_FILE:
            raise FileError(f"It is {_TOO_LARGE}")
        return _Plan(file, *make(file))
    except FileError as error:
        return _Plan(file, problem=str(error))


def _shown(use: Use, plan: _Plan, asked: tuple[bytes | None, bytes]) -> tuple[Diff | None, str | None]:
    """The diff for a request, and a remark on it."""
    file, folder = plan.file, use.commands.workspace.real_folder
    if file is None or plan.content is None:
        return None, f"It would change nothing, and the agent would be told: {plan.problem}"
    if _is_of_the_folder(use, file):
        name, sides, remark = str(file.path.relative_to(folder)), (file.content, plan.content), None
    else:
        # Or any agent could have any of the worker's files stored and sent to a chat, by asking to edit it.
        name, sides, remark = str(file.path), asked, f"{file.path} is not one of the working folder's files."
        if file.content is not None:
            remark += " It exists, and only the agent's own text is shown."
            remark += " All that it holds now is replaced." if asked[0] is None else ""
    if sides[0] == sides[1]:
        return None, "The file already holds that text."
    mode = 0o100755 if file.is_program else 0o100644
    before, after = (None if side is None else Version.of(mode, side) for side in sides)
    diff = describe([Edit(name, before, after)], use.commands.mask)
    # Diffs are stored by their digest, and the run's whole change may come to be just this edit.
    # The approval also rests on what the file holds, which the diff may not show.
    digest = sha256(f"edit {diff.digest} {file.content is None} ".encode() + (file.content or b""))
    return diff.model_copy(update={"digest": digest.hexdigest()}), remark


def _is_of_the_folder(use: Use, file: File) -> bool:
    """Without a sandbox the folder may hold Tareas's own files. A default folder lies among those."""
    folder, never_read = use.commands.workspace.real_folder, use.commands.workspace.never_read
    inside = (
        path for path in map(Path.resolve, never_read) if path != folder and path.is_relative_to(folder)
    )
    return file.path.is_relative_to(folder) and not any(map(file.path.is_relative_to, inside))


def _showed_it(step: Step, path: str) -> bool:
    calls = (f"{READ_FILE.name} {path}", f"{WRITE_FILE.name} {path}")
    return (
        step.kind in ("tool", "edit") and step.text in calls and step.status == "done" and not step.exit_code
    )


def _is_unsure(use: Use, path: str) -> bool:
    """Whether an edit was interrupted since the agent last saw the file. Sent again, it could apply twice."""
    newest_first = (step for _, step in sorted(use.attempt.steps.items(), reverse=True))
    since = takewhile(lambda step: not _showed_it(step, path), newest_first)
    return any((step.status, step.text) == ("interrupted", f"{EDIT_FILE.name} {path}") for step in since)


def _may_know(use: Use, path: str, file: File | None) -> bool:
    """Why an edit fails tells of the file, so the agent learns it unasked only if it may read the file."""
    attempt, action = use.attempt, reading(use)
    if any(_showed_it(step, path) and not step.read_only for step in attempt.steps.values()):
        return True
    ruling = attempt.read(lambda tx: Permits(tx, attempt.task, attempt.run).ruling_on(action))
    if ruling.permit and not ruling.read_only:
        return True
    may_read_folder = ruling.read_only or not (attempt.options.workdir or ruling.once_only)
    return may_read_folder and file is not None and _is_of_the_folder(use, file)


WRITE_FILE = BuiltIn(
    "write_file",
    "Make a text file and its folders, or replace all that a file holds.",
    schema(["path", "content"], path=PATH, content={"type": "string"}),
    _write,
    optional=True,
    group="edit",
    acts=True,
)
EDIT_FILE = BuiltIn(
    "edit_file",
    "Replace a piece of a text file. Read the file first.",
    schema(
        ["path", "old", "new"],
        path=PATH,
        old={"type": "string", "description": "Text that occurs exactly once in the file."},
        new={"type": "string", "description": "What takes its place."},
    ),
    _edit,
    optional=True,
    group="edit",
    acts=True,
)
