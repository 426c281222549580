"""Standard output and standard error."""

from rich.console import Console

from tareas.text import visible

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def complain(message: str) -> None:
    err.print(visible(message), style="red", soft_wrap=True)
