"""How a diff reads on a terminal."""

from itertools import groupby

from tareas.changes import wording
from tareas.console.output import quote, say
from tareas.records import Diff
from tareas.text import short

STYLES = {"+": "green", "-": "red", "@": "cyan"}


def show_diff(diff: Diff, run_id: str | None, *, whole: bool) -> None:
    """Files and counts, then their lines. Unless it is wanted `whole`, a long one says where to read it."""
    long = wording.is_long(diff)
    headline, *lines = wording.summary(diff, wording.FEW_FILES if long and not whole else None)
    say(f"  {headline}", "bold")
    for line in lines:
        quote(line, "bold yellow" if line.startswith("!") else None, exact=True)
    if long and not whole:
        say(f"  Read the diff with: tareas diff {short(run_id or '')}", "dim")
        return
    for file, hunks in wording.hunks(diff):
        say()
        quote(wording.title(diff, file), "bold yellow" if file.notices else "bold", exact=True)
        for mark, alike in groupby(hunks, key=lambda line: line[0]):
            quote("\n".join(alike).expandtabs(4), STYLES.get(mark), exact=True)
    if long:
        say(f"  That was {headline}. Read it from its start.", "yellow")
