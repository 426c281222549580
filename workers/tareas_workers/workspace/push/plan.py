"""Turns a `git push` into the exact commits that it sends, without reaching the remote."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from tareas.changes.describing import describe
from tareas.records import Commit, Diff
from tareas.text import counted, quoted
from tareas_workers.git_guard.guard import with_settings
from tareas_workers.workspace.push.arguments import Arguments, PushError
from tareas_workers.workspace.push.contents import Contents
from tareas_workers.workspace.push.outbox import Outbox, Refs, Update
from tareas_workers.workspace.push.source import Source
from tareas_workers.workspace.view.disk import write_whole
from tareas_workers.workspace.view.git import git, joined
from tareas_workers.workspace.view.uncommitted import CARRIED, Checkout

HEADS, _TAGS = "refs/heads/", "refs/tags/"
_EARLIER = "made before this run"
_SEVERAL = "in several versions, all of which are pushed"


@dataclass(frozen=True)
class Plan:
    outbox: str
    # As the command names it.
    remote: str
    address: str
    updates: list[Update]
    options: list[str]
    diff: Diff

    def save(self, file: Path) -> None:
        diff = self.diff.model_dump(mode="json", exclude={"patch"})
        write_whole(file, json.dumps(asdict(self) | {"diff": diff}).encode())

    @classmethod
    def load(cls, file: Path) -> "Plan":
        saved = json.loads(file.read_bytes())
        updates = [Update(*update) for update in saved["updates"]]
        return cls(**saved | {"updates": updates, "diff": Diff.model_validate(saved["diff"])})


def make_plan(
    source: Source,
    arguments: Arguments,
    store: Path,
    env: Mapping[str, str],
    mask: Callable[[str], str],
    run_began: datetime,
) -> Plan:
    branch = source.git("symbolic-ref", "-q", "HEAD").removeprefix(HEADS)
    chosen = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    remote = arguments.remote or source.setting(*chosen) or "origin"
    address = source.address_of(remote)
    name = hashlib.sha256(os.fsencode(f"{source.top} {address}")).hexdigest()[:16]
    outbox = Outbox(store / name, with_settings(env, source.how_to_connect()))
    outbox.prepare(source.object_format, source.copies_of("objects"), source.shallow_commits())
    address = _rewritten(address, outbox)
    source.refuse_if_writable(address)
    if (refs := outbox.refs_there()) is None:
        refs = source.last_seen_on(remote)
    updates = [_update(source, arguments, remote, each, refs) for each in arguments.refspecs or ["HEAD"]]
    contents = Contents(outbox, updates, refs)
    diff = describe(
        (),
        mask,
        remote=address,
        branch=", ".join(_named(update, outbox.dropped(update, refs)) for update in updates),
        commits=_commits(source, contents, run_began),
        committed=contents.edits,
        tips=[update.tip for update in updates],
    )
    options = arguments.passed_on
    return Plan(str(outbox.folder), remote, address, updates, options, _noted(diff, source, contents, mask))


def _rewritten(address: str, outbox: Outbox) -> str:
    """After the person's `insteadOf`, so that the request shows where the commits really go."""
    for _ in range(2):
        found = outbox.git("ls-remote", "--get-url", "--", address)
        if address == (address := os.fsdecode(found).removesuffix("\n")):
            return address
    raise PushError("The setting insteadOf rewrites the remote's address more than once.")


def _update(source: Source, arguments: Arguments, remote: str, refspec: str, refs: Refs) -> Update:
    options = arguments.options
    local, colon, there = f"{':' * ('--delete' in options)}{refspec.removeprefix('+')}".partition(":")
    tip = name = ""
    if local:
        if not (tip := source.git("rev-parse", "--verify", "-q", "--end-of-options", local)).isalnum():
            raise PushError(f"The repository has no branch, tag or commit {quoted(local)}.")
        name = source.git("rev-parse", "--verify", "-q", "--symbolic-full-name", "--end-of-options", local)
    by_settings = source.setting(f"remote.{remote}.push") or (
        not arguments.refspecs and source.setting("push.default") in ("upstream", "tracking", "matching")
    )
    if not colon and name.startswith((HEADS, _TAGS)) and not by_settings:
        there = name
    ref = there if there.startswith("refs/") else (_TAGS if name.startswith(_TAGS) else HEADS) + there
    if not source.git("check-ref-format", "--normalize", ref) == ref:
        raise PushError(f"Name the branch that {quoted(refspec)} goes to, as in HEAD:fix.")
    overwrites = not tip or refspec.startswith("+") or {"--force", "--force-with-lease"} & {*options}
    return Update(
        ref,
        tip,
        lease=refs.get(ref, "") if overwrites else None,
        follower=name.removeprefix(HEADS) if "--set-upstream" in options and name.startswith(HEADS) else None,
    )


def _named(update: Update, dropped: int) -> str:
    name, loss = (
        update.ref.removeprefix(HEADS),
        f", which drops {counted(dropped, 'commit')}" if dropped else "",
    )
    return name if update.lease is None else f"{name} ({'FORCED' if update.tip else 'DELETED'}{loss})"


def _commits(source: Source, contents: Contents, run_began: datetime) -> list[Commit]:
    written, persons = contents.commits(), []
    if source.view and source.repository:
        ids = joined([commit.id for commit, _ in written], "\n")
        persons = git(source.top, "cat-file", "--batch-check=%(objectname)", given=ids).decode().splitlines()
    return [
        commit.model_copy(update={"notices": (_EARLIER,)})
        if commit.id in persons or authored_at < int(run_began.timestamp())
        else commit
        for commit, authored_at in written
    ]


def _noted(diff: Diff, source: Source, contents: Contents, mask: Callable[[str], str]) -> Diff:
    carried = set()
    if source.view and source.repository:
        checkout = Checkout(source.view, source.repository)
        carried = {mask(path) for path, _, after in contents.edits if checkout.carries_work(path, after)}
    shown, files = Counter(file.path for file in diff.files), []
    for file in diff.files:
        notices = [file.path in carried and CARRIED, shown[file.path] > 1 and _SEVERAL, *file.notices]
        files.append(file.model_copy(update={"notices": tuple(filter(None, notices))}))
    return diff.model_copy(update={"files": tuple(files)})
