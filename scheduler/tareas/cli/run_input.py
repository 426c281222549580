"""The input of `tareas run`."""

from pathlib import Path
from typing import Annotated

import typer

from tareas.errors import InputError
from tareas.text.files import file_error, read_bytes

InputOption = Annotated[
    str | None,
    typer.Option(
        "--input", metavar="TEXT", help="Data for this run. Commands find it in $TAREAS_INPUT_FILE."
    ),
]
InputFileOption = Annotated[
    str | None,
    typer.Option("--input-file", metavar="FILE", help="Read the input from a file; - is standard input."),
]


def input_from(text: str | None, file: str | None) -> str | None:
    if text is not None and file is not None:
        raise InputError("Give --input or --input-file, not both.")
    if text == "-":
        raise InputError("To read the input from standard input, use --input-file -.")
    return text if file is None else _read_exactly(None if file == "-" else Path(file))


def _read_exactly(path: Path | None) -> str:
    """Line ends and a byte order mark stay, since commands are promised the same bytes."""
    from tareas.operations.runs.starting import INPUT_LIMIT, TOO_LARGE

    try:
        return read_bytes(path, INPUT_LIMIT, TOO_LARGE).decode()
    except UnicodeDecodeError:
        raise file_error(path, "an input must be text in UTF-8. Save it so, or send its path.") from None
