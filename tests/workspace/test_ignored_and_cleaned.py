"""Files that git has no copy of: those that it ignores, and those that `git clean` removes."""

import gzip

import pytest

from tests.workspace.scenes import (
    approved,
    fill,
    git,
    left_behind,
    named,
    persons_state,
    repository_at_work,
    script,
)

REPORT = "day,sum\n1,10\n2,20\n"


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture
def repository(tmp_path):
    folder = repository_at_work(tmp_path / "app")
    files = {".gitignore": ".env\narchive/\n*.gz\n", "report.csv": REPORT, "tidy.sh": "git clean -qfdx\n"}
    git(fill(folder, files), "add", *files)
    git(folder, "commit", "-qm", "More", *files)
    return fill(folder, {"archive/old.csv": "old\n", "lib/.env": "KEY=2\n"})


def texts(folder):
    found = {
        str(file.relative_to(folder)): file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file() and ".git" not in file.parts
    }
    return {
        name: (gzip.decompress(it) if name.endswith(".gz") else it).decode() for name, it in found.items()
    }


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        ("mv report.csv archive/", {"report.csv": None, "archive/report.csv": REPORT}),
        (
            "touch app.py; git status; mv diary.txt archive/; echo more >> archive/diary.txt",
            {"diary.txt": None, "archive/diary.txt": "private\nmore\n"},
        ),
        ("gzip diary.txt", {"diary.txt": None, "diary.txt.gz": "private\n"}),
        (
            "mv lib src",
            dict.fromkeys(("lib/util.py", "lib/wip.py", "lib/.env"))
            | {"src/util.py": "u = 1\n", "src/wip.py": "w = 1\n", "src/.env": "KEY=2\n"},
        ),
        (
            "mv report.csv archive/; echo day,sum,of,the,next,month > report.csv",
            {"report.csv": "day,sum,of,the,next,month\n", "archive/report.csv": REPORT},
        ),
        ("gzip report.csv", {"report.csv": None, "report.csv.gz": REPORT}),
        ("gzip < diary.txt > archive/1.gz; : > diary.txt", {"diary.txt": "", "archive/1.gz": "private\n"}),
        (
            "mv archive/old.csv archive/older.csv; mv report.csv archive/old.csv",
            {"report.csv": None, "archive/old.csv": REPORT, "archive/older.csv": "old\n"},
        ),
        (
            "mv report.csv archive/; echo day,sum > report.csv",
            {"report.csv": "day,sum\n", "archive/report.csv": REPORT},
        ),
        (
            "grep mine notes.md >> archive/old.csv; sed -i /mine/d notes.md",
            {"notes.md": "one\n", "archive/old.csv": "old\nmine\n"},
        ),
        (
            "echo old/ > .gitignore; mkdir old; mv diary.txt old; mv report.csv archive",
            {".gitignore": "old/\n", "diary.txt": None, "old/diary.txt": "private\n"}
            | {"report.csv": None, "archive/report.csv": REPORT},
        ),
    ],
)
def test_what_moves_into_an_ignored_file_is_shown_and_applied(bench, repository, command, changes):
    expected = {name: text for name, text in (texts(repository) | changes).items() if text is not None}
    run = bench.work(script(bench, repository, command, writes="review"))
    assert named(bench, run) == sorted(changes)
    assert (approved(bench, run).status, texts(repository)) == ("succeeded", expected)


def test_a_move_into_another_repositorys_ignored_folder_is_whole(bench, repository, tmp_path):
    (folder := tmp_path / "code").mkdir()
    repository.rename(fill(folder, {"loose.txt": "loose\n"}) / "app")
    run = approved(bench, bench.work(script(bench, folder, "mv loose.txt app/archive", writes="review")))
    assert named(bench, run) == ["app/archive/loose.txt", "loose.txt"]
    assert (folder / "app/archive/loose.txt").read_text() == "loose\n"


def test_a_change_that_takes_nothing_away_leaves_ignored_files_out(bench, repository):
    commands = "echo run >> diary.txt; sed -i s/one/two/ notes.md; rm -r archive; touch out.gz"
    run = bench.work(script(bench, repository, commands, writes="review"))
    assert named(bench, run) == ["diary.txt", "notes.md"]
    assert '"archive/old.csv", "out.gz"' in run.approvals[0].reason


def test_maintenance_with_an_install_and_a_build_stays_a_small_diff(bench, repository):
    fill(repository, {".git/info/exclude": "node_modules/\n.venv/\ndist/\n"})
    commands = (
        "mkdir -p node_modules/a .venv/lib/site-packages dist; (cd node_modules/a; seq 2001 | xargs touch)",
        "cp lib/util.py .venv/lib/site-packages; echo mine > node_modules/a/log.md; echo KEY=3 > .env",
        "rm lib/util.py; echo 'c = 3' > app.py; sed -i s/mine/Mine/ notes.md",
        "cp app.py dist; tar czf dist/app-1.tar.gz app.py",
    )
    run = approved(bench, bench.work(script(bench, repository, *commands, writes="review")))
    assert (run.status, named(bench, run)) == ("succeeded", ["app.py", "lib/util.py", "notes.md"])
    assert (repository / ".env").read_text() == "KEY=1\n"


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("mkdir __pycache__; mv diary.txt report.csv __pycache__", "review"),
        ("mv diary.txt report.csv .git", "on_success"),
        ("mv report.csv .git; mv diary.txt report.csv", "on_success"),
        ("mkdir hooks; mv diary.txt report.csv hooks", "on_success"),
        ("mkdir c; touch c/CACHEDIR.TAG; gzip report.csv diary.txt; mv *.gz c", "on_success"),
        ("base64 diary.txt > archive/d; rm diary.txt; mv report.csv .git", "review"),
    ],
)
def test_what_moves_into_a_place_that_is_left_out_stays(bench, repository, command, writes):
    git(repository, "config", "core.hooksPath", "hooks")
    before = persons_state(repository)
    run = bench.work(script(bench, repository, command, writes=writes))
    assert (run.status, persons_state(repository)) == ("succeeded", before)
    assert 'not applied: "diary.txt", "report.csv"' in run.reason


def test_a_cache_holds_back_no_other_change(bench, repository):
    command = "mkdir __pycache__; cp notes.md __pycache__; echo one > notes.md; seq 9 >> notes.md"
    run = bench.work(script(bench, repository, command, "rm diary.txt"))
    assert (run.status, named(bench, run)) == ("succeeded", ["diary.txt", "notes.md"])


def test_gits_log_cannot_be_replaced_or_stall_the_worker_and_goes_with_the_run(bench, site, repository):
    commands = (
        'test -f "$GIT_TRACE2_EVENT" && ! rm "$GIT_TRACE2_EVENT" && ! ln -sf /tmp/x "$GIT_TRACE2_EVENT"',
        'sh tidy.sh; truncate -s 1T "$GIT_TRACE2_EVENT"',
    )
    before = persons_state(repository)
    run = bench.work(script(bench, repository, *commands))
    assert (run.status, persons_state(repository), left_behind(site)) == ("succeeded", before, [])


def test_ignored_files_that_git_cleaned_stay_although_a_file_is_deleted(bench, repository):
    expected = texts(repository)
    del expected["report.csv"]
    run = approved(bench, bench.work(script(bench, repository, "sh tidy.sh; rm report.csv", writes="review")))
    assert (named(bench, run), texts(repository)) == (["report.csv"], expected)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("sh tidy.sh", {}),
        ("cd lib && git -c alias.tidy='clean -qfx ..' tidy", {}),
        ("sh tidy.sh", {"outside_sandbox": ["sh tidy.sh"]}),
    ],
)
def test_git_clean_removes_nothing_of_mine_however_it_is_started(bench, repository, command, options):
    before = persons_state(repository)
    run = bench.work(script(bench, repository, command, **options))
    run = approved(bench, run) if options else run
    assert (run.status, persons_state(repository)) == ("succeeded", before)
    assert '"diary.txt"' in run.reason


def test_a_file_written_after_a_scripts_git_clean_does_not_replace_mine(bench, repository):
    before = persons_state(repository)
    run = bench.work(script(bench, repository, "sh tidy.sh; echo run >> diary.txt"))
    assert (run.status, persons_state(repository)) == ("failed", before)
    assert 'undo your work in "diary.txt"' in run.reason


def test_a_git_clean_elsewhere_does_not_hold_back_a_deletion(bench, repository):
    commands = ("git init -q /tmp/other && git -C /tmp/other clean -qf", "rm diary.txt; echo KEY=3 > .env")
    run = bench.work(script(bench, repository, *commands))
    assert (run.status, named(bench, run)) == ("succeeded", [".env", "diary.txt"])


def test_a_staged_file_that_git_removed_stays(bench, repository):
    before = persons_state(repository)
    run = bench.work(script(bench, repository, "git restore -SW staged.txt && test ! -e staged.txt"))
    assert (run.status, persons_state(repository)) == ("succeeded", before)
