"""The commands that start processes."""

import typer


def register(app: typer.Typer) -> None:
    pass
