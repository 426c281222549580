"""`read_file`: gives lines of a text file or a PDF, or an image."""

import json
import shlex

from tareas.operations.approvals.permits import Action
from tareas.records import Step
from tareas.text import one_line
from tareas_workers.effects import files, gate
from tareas_workers.effects.files import FileError
from tareas_workers.model import images
from tareas_workers.network.deadline import Deadline, ExpiredError
from tareas_workers.network.readable_text import UnreadableError, is_pdf, readable_text
from tareas_workers.tools.built_in import BadCallError, BuiltIn, Use, schema
from tareas_workers.tools.read_output import LONGEST_PART, pointer_to

PATH = {"type": "string", "description": "Absolute, or from the working folder."}
_LONGEST_PATH = 4096
_LONGEST_LINE_KEPT = 1_000_000
_PDF_SECS = 30


def path_in(use: Use) -> str:
    path = use.arguments.get("path")
    if (
        not isinstance(path, str)
        or not 0 < len(path := path.strip()) <= _LONGEST_PATH
        or one_line(path) != path
    ):
        raise BadCallError("path must be the path of a file, such as src/app.py.")
    return path


def reading(use: Use) -> Action:
    path = path_in(use)
    word = f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)
    return Action(
        "tool",
        f"{READ_FILE.name} {path}",
        as_command=f"cat {'./' if path.startswith('-') else ''}{word}",
        read_only_paths=use.commands.read_only_paths(),
        needs_more=use.switch("outside_sandbox"),
    )


def _propose(use: Use) -> gate.Proposal:
    use.number("offset"), use.number("limit")
    folder = str(use.commands.workspace.find_folder())
    return gate.Proposal(use.place, "tool", reading(use), workdir=folder, is_repeatable=True)


def _read(use: Use) -> Step:
    attempt, mask = use.attempt, use.commands.mask
    step = gate.admit(attempt, _propose(use), mask, use.later)
    if step.status != "started":
        return step
    try:
        file = files.read(use.commands, path_in(use), images.LARGEST_FILE + 1, read_only=step.read_only)
        if file.content is None:
            raise FileError(f"There is no such file. {file.note}".strip())
        if len(file.content) > images.LARGEST_FILE:
            raise FileError(
                f"It is larger than {images.LARGEST_FILE // 10**6} MB. Use terminal to search it."
            )
        if images.is_image(file.content):
            image = images.prepare(file.content)
            return attempt.close(step, "done", image.label, images=[image])
        # Masked before the cut, which could go through a secret.
        part, whole = _part(use, mask(_text(use, file.content)))
    except (FileError, images.ImageError) as error:
        return attempt.close(step, "done", mask(str(error)), 1)
    return attempt.close(step, "done", part, whole_output=whole)


def _text(use: Use, content: bytes) -> str:
    if is_pdf(content):
        deadline = Deadline(min(_PDF_SECS, use.attempt.seconds_left), use.attempt.lease.stopped)
        try:
            return readable_text(content, "application/pdf", "", deadline) or ""
        except ExpiredError:
            raise FileError("The PDF took too long to read.") from None
        except UnreadableError as error:
            raise FileError(f"The PDF could not be read: {error}") from None
    text = content.decode(json.detect_encoding(content), errors="replace")
    if "\0" in text:
        raise FileError("It is not text, a PDF, or a PNG, JPEG, GIF or WebP image.")
    return text.replace("\r\n", "\n")


def _part(use: Use, text: str) -> tuple[str, str | None]:
    """The lines that were asked for and fit. If not even one fits, also more of it for `read_output`."""
    if not text:
        return "The file is empty.", None
    lines, first = text.removesuffix("\n").split("\n"), max(int(use.number("offset") or 1), 1)
    if first > len(lines):
        raise FileError(f"Its last line is {len(lines)}.")
    wanted, count, size = lines[first - 1 :][: int(use.number("limit") or 0) or None], 0, 0
    while count < len(wanted) and (size := size + len(wanted[count]) + 1) <= LONGEST_PART:
        count += 1
    if not count:
        start = f"The start of line {first} of {len(lines)}. {pointer_to(use.place)}"
        return f"{start}\n{wanted[0][:LONGEST_PART]}", wanted[0][:_LONGEST_LINE_KEPT]
    return "\n".join([f"Lines {first} to {first + count - 1} of {len(lines)}:", *wanted[:count]]), None


READ_FILE = BuiltIn(
    "read_file",
    f"Read up to {LONGEST_PART} characters of a text file or a PDF, or look at an image.",
    schema(
        ["path"],
        path=PATH,
        offset={"type": "integer", "description": "The first line, counted from 1."},
        limit={"type": "integer", "description": "How many lines."},
    ),
    _read,
    optional=True,
    group="edit",
    acts=True,
    propose=_propose,
)
