"""A diff is a patch that git takes, and tells what is easy to miss."""

import os
import random
import subprocess

import pytest

from tareas.changes import wording
from tareas.changes.describing import LARGEST_PATCH, Edit, Version, describe
from tareas.changes.versions import LARGEST_FILE
from tareas.records import Commit
from tests.support.changes import SECRET, diff_of, file

LINK = 0o120000


def tree(folder):
    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    versions = {str(path.relative_to(folder)): Version.read(path) for path in paths}
    return {name: version._replace(mode=version.git_mode) for name, version in versions.items()}


def applied(folder, before, after):
    for name, version in before.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if version.mode == LINK:
            path.symlink_to(os.fsdecode(version.content))
        else:
            path.write_bytes(version.content)
            path.chmod(version.mode & 0o777)
    diff = describe(
        (Edit(name, before.get(name), after.get(name)) for name in sorted({*before, *after})), str
    )
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=diff.patch.encode(), cwd=folder, check=True)
    assert tree(folder) == after
    return diff


def test_git_applies_every_sort_of_change(tmp_path):
    noise = random.Random(1).randbytes(5000)
    sides = {
        "no end": (file("a\nb"), file("a\nc")),
        "gains an end": (file("a"), file("a\n")),
        "dos.txt": (file("a\r\nb\r\n"), file("a\r\nc\rd\x0c\u2028\r\n")),
        "empty/new": (None, file("")),
        "empty/gone": (file(""), None),
        "emptied": (file("a\n"), file("")),
        "mode.sh": (file("ls\n"), file("ls\n", 0o100755)),
        "mode and text.sh": (file("ls\n", 0o100755), file("pwd\n")),
        "new.bin": (None, file(noise)),
        "changed.bin": (file(noise), file(b"\0" + noise)),
        "gone.bin": (file(noise), None),
        "latin": (file("a\n"), file(b"\xf1\n")),
        "link": (file("a", LINK), file("/etc/passwd", LINK)),
        "becomes a link": (file("a\n"), file("b", LINK)),
        "folder": (file("a\n"), None),
        "folder/file": (None, file("a\n")),
        os.fsdecode(b'odd\n\t"\\\xff\xc3\xb1'): (file("a\n"), file("b\n")),
        "fake": (file("-- a/x\n"), file("++ b/x\ndiff --git a/x b/x\n@@ -1 +1 @@\n")),
    }
    before, after = ({name: pair[n] for name, pair in sides.items() if pair[n]} for n in (0, 1))
    diff = applied(tmp_path, before, after)
    assert len(diff.files) == len(sides)
    assert [(f.added, f.removed) for f in diff.files if f.path == "fake"] == [(3, 1)]


def test_git_applies_random_edits_and_a_long_file_gives_a_short_diff(tmp_path):
    chance, before, after = random.Random(2), {}, {}
    for name in range(60):
        words = chance.choice([3, 50, 10**6])
        lines = [f"{chance.randrange(words)}\n" for _ in range(chance.choice([5, 100, 2000]))]
        before[str(name)] = file("".join(lines))
        for _ in range(chance.randrange(1, 20)):
            at = chance.randrange(len(lines) + 1)
            lines[at : at + chance.randrange(4)] = chance.choices(lines or ["x\n"], k=chance.randrange(4))
        after[str(name)] = file("".join(lines))
    lines = [f"line {n}\n" for n in range(100_000)]
    before["long"] = file("".join(lines))
    after["long"] = file("".join("other\n" if n % 1000 == 7 else line for n, line in enumerate(lines)))
    assert [(f.added, f.removed) for f in applied(tmp_path, before, after).files if f.path == "long"] == [
        (100, 100)
    ]


@pytest.mark.parametrize(
    ("path", "before", "after", "notices"),
    [
        ("src/app.py", file("a"), file("b\tc\r\n"), ()),
        ("docs/making.md", None, file("b"), ()),
        ("a", file("a"), None, ("deleted",)),
        ("a", None, file("/etc", LINK), ("link to /etc",)),
        ("a", file("a", LINK), file("a"), ("was a link",)),
        ("a", None, file(b"\0"), ("binary, 1 byte",)),
        ("a", file("a"), file("a", 0o104755), ("mode 644 to 4755", "executable")),
        ("a", file("a", 0o100600), file("a"), ("mode 600 to 644",)),
        ("a", None, file("a\u202e"), ("invisible characters",)),
        ("a\u200b", None, file("a"), ("invisible characters in its name",)),
        (".husky/pre-commit", None, file("a"), ("runs later: a git hook or setting",)),
        (".github/workflows/a.yml", None, file("a"), ("runs later: CI",)),
        ("web/package.json", None, file("a"), ("runs later: a manifest or build file",)),
        ("Makefile", None, file("a"), ("runs later: a manifest or build file",)),
        ("sub/AGENTS.md", None, file("a"), ("runs later: agents' instructions",)),
        (".envrc", None, file("a"), ("runs later: a shell's or an editor's settings",)),
    ],
)
def test_what_stands_out(path, before, after, notices):
    assert diff_of((path, before, after)).files[0].notices == notices


def test_secrets_are_masked_everywhere_but_the_hash_is_of_the_real_change():
    commit = Commit(id="a" * 40, author=SECRET, subject=SECRET)
    edits = [(SECRET, None, file(SECRET)), ("l", None, file(SECRET, LINK)), ("b", None, file(f"\0{SECRET}"))]
    diff = diff_of(*edits, commits=[commit], remote="https://me:hunter22@example.com/a.git")
    assert SECRET not in diff.model_dump_json() and "hunter22" not in diff.remote
    assert all(each.masked for each in diff.files)
    real, posing = (diff_of(("a", None, file(text))) for text in (SECRET, "«masked»"))
    assert real.patch == posing.patch and real.digest != posing.digest


def test_the_hash_covers_every_part_and_not_their_order():
    one, two = ("a", file("1"), file("2")), ("b", None, file("3"))
    assert diff_of(one, two).digest == diff_of(two, one, ("same", file("1"), file("1"))).digest
    variants = [
        diff_of(one),
        diff_of(("c", *one[1:])),
        diff_of(("a", file("0"), file("2"))),
        diff_of(("a", file("1"), file("2", 0o100664))),
        diff_of(committed=[Edit(*one)]),
        diff_of(one, branch="b"),
        diff_of(one, remote="b"),
        diff_of(one, commits=[Commit(id="1", author="", subject="")]),
    ]
    assert len({diff.digest for diff in variants}) == len(variants)


def test_what_is_too_large_is_named_and_hashed_but_left_out(tmp_path):
    (tmp_path / "huge").write_bytes(content := b"x" * (LARGEST_FILE + 1))
    assert Version.read(tmp_path / "huge")[1:] == file(content)[1:]
    half = file("x" * (LARGEST_PATCH // 2))
    diff = diff_of(("a", None, half), ("b", None, half), ("c", file(content), None), ("d", None, file("d")))
    assert [each.too_large for each in diff.files] == [False, True, True, False]
    assert diff.files[1].notices == ("too large to show, 2.5 MB",) and len(diff.patch) < LARGEST_PATCH


def test_no_name_or_line_can_pose_as_another():
    text = wording.as_text(diff_of(("a\n=== b  +1 -0", None, file("=== c\r=== d\u2028=== e\n"))))
    assert [line[:6] for line in text.splitlines() if line.startswith("===")] == ['=== "a']
