import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pip
import psutil
import pytest

from tareas_workers.errors import TerminalError
from tareas_workers.network import addresses
from tareas_workers.network.proxy import Proxy
from tareas_workers.sandbox import bridge
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.terminal import Result, environment
from tests.support.origin import certify, origin
from tests.support.servers import need
from tests.terminal.processes import wait_until

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap: apt install bubblewrap")

PYTHON = os.path.realpath(sys.executable)


@pytest.fixture(autouse=True)
def _names_lead_to_loopback(monkeypatch):
    monkeypatch.setattr(addresses, "resolve", lambda host, port: ["127.0.0.1"])


@pytest.fixture
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "page").write_text("hello")
    return folder


@pytest.fixture
def web(served):
    with origin(served) as server:
        yield server


@pytest.fixture
def online(sh):
    """Runs a command with `hosts`, and gives its result and its proxy."""

    def online(command, *hosts, readable=(), **options):
        with Proxy(hosts) as proxy:
            sandbox = Sandbox((), proxy, readable=(Path(sys.base_prefix), *readable))
            return sh(command, sandbox=sandbox, **options), proxy

    return online


@pytest.fixture
def over_tls(online, served, tmp_path):
    """Runs a command that must succeed, with $URL as an HTTPS server whose certificate is in `ca.pem`."""
    with origin(served, certify(tmp_path / "ca.pem", "site.test")) as server:
        name = f"site.test:{server.port}"

        def over_tls(command, **options):
            result, proxy = online(f"URL={over_tls.url}; {command}", name, server.entry, **options)
            assert (result.exit_code, proxy.reached, proxy.refused) == (0, [name], {}), result.output
            return result.output

        over_tls.url = f"https://{name}"
        yield over_tls


def test_curl_works(over_tls):
    assert over_tls("curl -sS --cacert ca.pem $URL/page") == "hello"


def test_git_works(over_tls, served):
    commit = "git -c user.name=A -c user.email=a@site.test commit -qm First"
    script = f"git init -q && git add page && {commit} && git update-server-info"
    subprocess.run(script, shell=True, cwd=served, check=True, env={"PATH": os.environ["PATH"]})
    assert over_tls("GIT_SSL_CAINFO=ca.pem git clone -q $URL/.git copy && cat copy/page") == "hello"


def test_pip_works_and_has_a_cache(over_tls, served, tmp_path):
    (served / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(served / "simple/tiny/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "hello")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    # The virtual environment may lie where the sandbox cannot see.
    shutil.copytree(Path(pip.__file__).parent, tmp_path / "pip")
    install = "install --cert ca.pem --disable-pip-version-check --index-url $URL/simple --target lib tiny"
    output = over_tls(f"PIP_CONFIG_FILE=/dev/null {PYTHON} -m pip {install} && cat lib/tiny.py")
    assert output.endswith("hello") and "cache has been disabled" not in output


def test_npm_works_and_has_a_cache(over_tls, served):
    installed = tuple(Path(need(name, "apt install npm")).parents[1] for name in ("npm", "node"))
    package = {"name": "tiny", "version": "1.0.0"}
    with tarfile.open(served / "tiny.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(content := json.dumps(package).encode())
        archive.addfile(member, io.BytesIO(content))
    versions = {"1.0.0": package | {"dist": {"tarball": f"{over_tls.url}/tiny.tgz"}}}
    (served / "tiny").write_text(json.dumps({"name": "tiny", "versions": versions}))
    install = "npm install --prefix . --cafile ca.pem --registry $URL --no-audit --no-update-notifier tiny"
    over_tls(f"{install} && ls node_modules/tiny/package.json ~/.npm/_cacache", readable=installed)


def test_listed_local_address_is_reached_whatever_variables_are_passed_in(online, web):
    passed = {"NO_PROXY": "*", "no_proxy": "*", "http_proxy": "http://elsewhere.test"}
    env = environment([], os.environ) | passed
    result, proxy = online(f"curl -sS http://{web.entry}/page", web.entry, env=env)
    assert (result, proxy.reached) == (Result(0, "hello", "exited"), [web.entry])


def test_refusal_reaches_the_command_and_the_record(online, web):
    other = f"other.test:{web.port}"
    result, proxy = online(f"curl -sS http://{other}/page", "site.test", web.entry)
    assert result.output == f"{other} is not in the task's hosts.\n"
    assert (proxy.refused, web.requests) == ({other: result.output.strip()}, [])


def test_program_that_ignores_the_proxy_reaches_only_what_is_listed(online, web):
    name, curl = f"site.test:{web.port}", "curl -s --noproxy '*'"
    # The name leads to loopback, which is not listed.
    result, proxy = online(f"{curl} {web.entry}/page || {curl} other.test:{web.port} || {curl} {name}", name)
    assert (result.output, proxy.reached, list(proxy.refused), web.requests) == ("", [], [name], [])
    result, proxy = online(f"{curl} {name}/page", name, web.entry)
    assert (result.output, proxy.reached) == ("hello", [name])
    assert online("tail -n +2 /proc/net/route")[0] == Result(0, "", "exited")


def test_nodes_fetch_works(over_tls):
    need("node", "apt install nodejs")
    code = "fetch(process.argv[1]).then(reply => reply.text()).then(console.log)"
    assert over_tls(f"NODE_EXTRA_CA_CERTS=ca.pem node --no-warnings -e '{code}' $URL/page") == "hello\n"


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_loopback_port_is_the_sandboxes_own_unless_it_is_listed(online, web, served, tmp_path, name):
    (tmp_path / "page").write_text("inside ")
    with origin(served) as unlisted:
        serve = f"{PYTHON} -m http.server -b 127.0.0.1 {unlisted.port} >/dev/null 2>&1 &"
        ask = f"until curl -sf {name}:{unlisted.port}/page; do sleep 0.05; done; curl -s {web.entry}/page"
        result, proxy = online(f"{serve} {ask}", web.entry)
    assert (result.output, proxy.refused, unlisted.requests) == ("inside hello", {}, [])


def test_command_starts_as_it_would_without_hosts(sh, online):
    look = "ls /proc/self/fd; grep -E '^(Sig[IB]|Cap|Seccomp)' /proc/self/status; exit 3"
    assert online(look)[0] == sh(look, sandbox=Sandbox(()))
    assert online("sleep 60 &")[0].left_running


def test_sandbox_without_hosts_gets_no_proxy(sh):
    assert "proxy=" not in sh("env", sandbox=Sandbox(())).output.lower()


def test_commands_at_once_have_their_own_hosts(start, web, tmp_path):
    command = ": $(mktemp XXXXXX.up); until [ $(ls *.up | wc -l) = 2 ]; do sleep 0.01; done; curl -sf "
    with Proxy((web.entry,)) as allowed, Proxy(()) as other:
        futures = [start(f"{command} {web.entry}/page", sandbox=Sandbox((), p)) for p in (allowed, other)]
        assert [future.result().output for future in futures] == ["hello", ""]


def test_broken_bridge_runs_nothing_and_leaves_nothing_open(online, tmp_path, monkeypatch):
    online("true")
    before = psutil.Process().num_fds()
    (tmp_path / "broken.py").write_text("raise SystemExit('no way in')")
    monkeypatch.setattr(bridge, "_LISTENER", tmp_path / "broken.py")
    with pytest.raises(TerminalError, match="the bridge to its proxy failed: no way in"):
        online("touch ran")
    assert not (tmp_path / "ran").exists()
    wait_until(lambda: psutil.Process().num_fds() <= before)


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "apparmor_parser -r"),
        ("bwrap: setting up uid map: Permission denied", "apparmor_parser -r"),
        ("bwrap: Unknown option --bind-fd", "Upgrade bubblewrap"),
    ],
)
def test_failure_of_bubblewrap_comes_with_its_remedy(online, tmp_path, monkeypatch, said, remedy):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\necho '{said}' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TerminalError, match=f"{said}.*{remedy}"):
        online("true")
