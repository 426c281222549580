"""A diff in words, as the page, the terminal and messages share them. Hidden characters are spelled out."""

from collections.abc import Iterator

from tareas.changes.patches import lines_of
from tareas.records import ChangedFile, Commit, Diff
from tareas.text import counted, short, visible

# How many a list of requests names, and how much of a diff it shows.
FEW_FILES, _SHORT_PATCH = 20, 16_000


def headline(diff: Diff) -> str:
    """Such as "3 files, +12 -4; 1 needs a closer look"."""
    added, removed = sum(file.added for file in diff.files), sum(file.removed for file in diff.files)
    commits = f"{counted(len(diff.commits), 'commit')}, " if diff.commits else ""
    noticed = len({file.path for file in diff.files if file.notices})
    noticed += sum(bool(commit.notices) for commit in diff.commits)
    files = counted(len({file.path for file in diff.files}), "file")
    look = f"; {noticed:,} {'needs' if noticed == 1 else 'need'} a closer look" if noticed else ""
    return f"{commits}{files}, +{added:,} -{removed:,}{look}"


def state(diff: Diff) -> str:
    done = "pushed" if diff.remote else "applied"
    return {"applied": done.capitalize(), "unknown": f"Perhaps {done}"}.get(diff.status, f"Not {done}")


def destination(diff: Diff) -> list[tuple[str, str]]:
    named = (("Remote", diff.remote), ("Branch", diff.branch))
    return [(label, visible(value)) for label, value in named if value]


def commit_line(commit: Commit) -> str:
    """Its notices come before the words that the run chose, so that those cannot pose as one."""
    about = f" [{'; '.join(commit.notices)}]" if commit.notices else ""
    return visible(f"{'! ' * bool(about)}Commit {short(commit.id)}{about} {commit.author}: {commit.subject}")


def in_order(diff: Diff) -> list[ChangedFile]:
    """Those with a notice come first, so that a long list cannot bury them."""
    return sorted(diff.files, key=lambda file: not file.notices)


def tags(diff: Diff, file: ChangedFile) -> list[str]:
    """Plain facts about a file, where its notices are warnings."""
    apart = diff.commits and not file.committed
    return [*(["new"] if file.action == "added" else []), *(["not committed"] if apart else [])]


def name(file: ChangedFile) -> str:
    """Quoted unless it is one word, so that no part of it can pose as a notice or as another file."""
    path = visible(file.path)
    return '"{}"'.format(path.replace('"', '\\"')) if " " in path or '"' in path else path


def file_line(diff: Diff, file: ChangedFile) -> str:
    about = "; ".join([*map(visible, file.notices), *tags(diff, file)])
    counts = f"  +{file.added:,} -{file.removed:,}" if file.added or file.removed else ""
    return f"{'!' if file.notices else ' '} {name(file)}{counts}" + (f"  [{about}]" if about else "")


def title(diff: Diff, file: ChangedFile) -> str:
    """It stands above the file's lines, none of which can begin like it."""
    return f"=== {file_line(diff, file)[2:]}"


def summary(diff: Diff, most: int | None = None) -> list[str]:
    """Everything but the files' lines. `most` limits the commits and the files."""
    commits = [commit_line(commit) for commit in diff.commits[:most]]
    files = [file_line(diff, file) for file in in_order(diff)[:most]]
    rest = len(diff.commits) + len(diff.files) - len(commits) - len(files)
    where = (f"{label}: {value}" for label, value in destination(diff))
    return [headline(diff), *where, *commits, *files, *([f"… and {rest:,} more"] if rest else [])]


def hunks(diff: Diff) -> Iterator[tuple[ChangedFile, list[str]]]:
    """Each file that has lines to show."""
    for file in in_order(diff):
        if lines := [visible(line, lines=True) for line in lines_of(file.patch)]:
            yield file, lines


def as_text(diff: Diff) -> str:
    parts = [summary(diff), *([title(diff, file), *lines] for file, lines in hunks(diff))]
    return "\n\n".join("\n".join(lines) for lines in parts)


def is_long(diff: Diff) -> bool:
    return max(len(diff.files), len(diff.commits)) > FEW_FILES or len(diff.patch) > _SHORT_PATCH
