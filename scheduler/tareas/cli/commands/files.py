"""Listing and saving the files that a run attached."""

from pathlib import Path
from typing import Annotated

import typer

from tareas.cli.output.tables import table
from tareas.cli.session import SEE_RUNS, ConfigOption, JsonOption, RunArgument, not_a_task, opened
from tareas.console.output import print_json_array, say
from tareas.errors import ConflictError
from tareas.operations.runs import runs
from tareas.text import short
from tareas.text.sizes import file_size


def files_command(
    run: RunArgument,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Save this file.")] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Save there: all files, or NAME. Default for NAME: this folder."),
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List the files that a run attached, or save them."""
    with opened(config) as ctx:
        with not_a_task(ctx, run, SEE_RUNS):
            found = runs.get(ctx, run)
        chosen = [file for file in found.files if name in (None, file.name)]
        wanted = [name] if name is not None else [file.name for file in chosen] if save else []
        contents = {(save or Path()) / each: runs.file(ctx, found.id, each) for each in wanted}
    _save(contents)
    if as_json:
        print_json_array(chosen)
    elif contents:
        for path, content in contents.items():
            say(f"Saved {path} ({file_size(len(content))}).")
    elif chosen:
        table(("Name", "Size"), ((file.name, file_size(file.size)) for file in chosen), wrap=["Name"])
        say(f"Save them with: tareas files {short(found.id)} --save FOLDER", "dim")
    else:
        say(f"Run {short(found.id)} has no files.")


def _save(contents: dict[Path, bytes]) -> None:
    """A model chose the names, so nothing that is there is replaced."""
    new = {
        path: data for path, data in contents.items() if not (path.is_file() and path.read_bytes() == data)
    }
    for path in new:
        if path.is_symlink() or path.exists():
            raise ConflictError(f"{path} exists, so nothing was saved. Choose another folder with --save.")
    for path, data in new.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
