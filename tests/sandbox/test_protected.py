import shutil
from pathlib import Path

import pytest

from tareas_workers.errors import TerminalError
from tareas_workers.network.proxy import Proxy
from tareas_workers.sandbox.sandbox import Sandbox

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap: apt install bubblewrap")


@pytest.fixture
def git(tmp_path):
    (tmp_path / "repo/.git/hooks").mkdir(parents=True)
    (tmp_path / "repo/.git/config").write_text("settings")
    return tmp_path / "repo/.git"


@pytest.fixture(params=["without hosts", "with hosts"])
def confined(request, sh, git):
    def confined(command):
        with Proxy(()) as proxy:
            sandbox = Sandbox(
                (),
                proxy if request.param == "with hosts" else None,
                read_only=(git / "hooks", Path("repo/.git/config"), git / "absent"),
                pinned=(git, git.parent),
            )
            return sh(f"cd repo; {command}", sandbox=sandbox)

    return confined


def test_protected_paths_cannot_be_changed_or_moved_aside(confined, git):
    attempts = ["echo x > .git/config", "touch .git/hooks/pre-push", "ln .git/config twin", "rm .git/config"]
    attempts += [f"mv {path} {path}.old" for path in (".git/hooks", ".git/config", ".git", "../repo")]
    assert confined(" || ".join(attempts)).exit_code == 1
    assert ((git / "config").read_text(), list((git / "hooks").iterdir())) == ("settings", [])


def test_the_rest_stays_writable_and_no_descriptor_gets_in(confined, sh, git):
    look = "ls /proc/self/fd; ls /proc/1/fd | wc -l"
    assert confined(f"touch file .git/index && {look}") == sh(look, sandbox=Sandbox(()))
    assert (git / "index").exists()


@pytest.mark.parametrize("link", [".git", ".git/hooks"])
def test_link_out_of_the_working_folder_is_refused(confined, git, tmp_path_factory, link):
    shutil.rmtree(git.parent / link)
    (git.parent / link).symlink_to(tmp_path_factory.mktemp("outside"))
    with pytest.raises(TerminalError, match="leads out of the working folder"):
        confined("true")


def test_link_within_the_working_folder_protects_its_target(confined, git):
    (git / "hooks").rename(git.parent / "hooks")
    (git / "hooks").symlink_to("../hooks")
    assert "Read-only" in confined("touch hooks/pre-push").output
