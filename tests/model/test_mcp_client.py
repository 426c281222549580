import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tareas_workers.mcp_client import Connection, McpError, Server, ToolResult
from tareas_workers.model import Stopped
from tests.support.proxy_server import ProxyServer
from tests.support.servers import free_port, wait_for

SCRIPT = str(Path(__file__).parents[1] / "support" / "mcp_server.py")
BOTH = ["stdio", "http"]


def connect(server, *, timeout=60, stop=None):
    return Connection(server, timeout=timeout, stop=stop or threading.Event())


def python(program, *args):
    return Server("files", sys.executable, ("-c", program, *map(str, args)))


def lines(trace):
    return trace.read_text().splitlines() if trace.exists() else []


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(transport, folder):
    args = (SCRIPT, "--trace", str(folder / "trace"))
    if transport == "stdio":
        yield Server("files", sys.executable, args, env={"GIVEN": "yes"}, workdir=folder)
        return
    port = free_port()
    command = [sys.executable, *args, "--port", str(port), "--token", "made-up"]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            wait_for(lambda: listens(port), what="the MCP server")
            url = f"http://127.0.0.1:{port}/mcp"
            yield Server("files", url=url, headers={"Authorization": "Bearer made-up"})
        finally:
            process.kill()


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with serving("http", tmp_path_factory.mktemp("mcp")) as server:
        yield server


@pytest.fixture(scope="module")
def stdio_connection(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, serving("stdio", tmp_path_factory.mktemp("mcp")) as server:
        patch.setenv("KEPT_BACK", "made-up")
        with connect(server) as connection:
            yield connection


@pytest.fixture(scope="module")
def http_connection(http):
    with connect(http) as connection:
        yield connection


@pytest.fixture(params=BOTH)
def connection(request):
    return request.getfixturevalue(f"{request.param}_connection")


def test_every_page_of_tools_is_listed(connection):
    tools = connection.tools()
    assert [tool.name for tool in tools] == ["echo", "append", "getenv", "fail", "reject", "count", "hang"]
    assert (tools[0].description, tools[0].input_schema["required"]) == ("Say the text back.", ["text"])


def test_a_call_acts_once_and_returns_its_text(connection, tmp_path):
    result = connection.call("append", {"path": str(tmp_path / "ledger"), "line": "año"}, timeout=60)
    assert result == ToolResult("appended", failed=False)
    assert lines(tmp_path / "ledger") == ["año"]


@pytest.mark.parametrize(
    ("tool", "says"), [("fail", "on purpose"), ("invented", "invented"), ("echo", "text")]
)
def test_a_call_that_the_server_refuses_is_a_failed_result(connection, tool, says):
    result = connection.call(tool, {}, timeout=60)
    assert result.failed
    assert says in result.text


@pytest.mark.parametrize("code", [-32603, -32602, -32001, -32000, 429])
def test_a_json_rpc_error_is_a_failed_result_whatever_its_code(connection, code):
    result = connection.call("reject", {"code": code}, timeout=60)
    assert result == ToolResult(f'over quota (code {code})\n{{"retry": "tomorrow"}}', failed=True)


def test_instructions_and_structured_content_arrive(connection):
    assert connection.instructions == "Paths are absolute."
    assert connection.call("count", {}, timeout=60) == ToolResult('Counted.\n{"años": 3}', failed=False)


def test_a_result_of_megabytes_arrives_whole_and_once(connection):
    assert connection.call("echo", {"text": "ab" * 600_000}, timeout=60).text == "ab" * 600_000


def test_a_call_that_times_out_leaves_the_connection_usable(connection):
    with pytest.raises(McpError, match=r'"files" gave no result for hang: no answer within 0\.2 s'):
        connection.call("hang", {}, timeout=0.2)
    assert connection.call("echo", {"text": "still here"}, timeout=60).text == "still here"


def test_a_stdio_server_sees_only_the_environment_it_was_given(stdio_connection):
    names = ["GIVEN", "KEPT_BACK", "PATH"]
    seen = [stdio_connection.call("getenv", {"name": name}, timeout=60).text for name in names]
    assert seen == ["yes", "(unset)", os.environ["PATH"]]


def test_stop_abandons_a_call_and_the_process_is_gone_on_exit(tmp_path, capfd):
    stop = threading.Event()
    with serving("stdio", tmp_path) as server, ThreadPoolExecutor() as pool:
        with connect(server, stop=stop) as connection:
            calling = pool.submit(connection.call, "hang", {}, timeout=60)
            wait_for(lambda: "hang" in lines(tmp_path / "trace"))
            process = psutil.Process(int(lines(tmp_path / "trace")[0]))
            assert Path(process.cwd()) == tmp_path
            stop.set()
            assert isinstance(calling.exception(), Stopped)
        assert not process.is_running()
    assert "hanging" not in capfd.readouterr().err


@pytest.mark.parametrize("transport", BOTH)
def test_a_server_that_dies_in_a_call_leaves_the_outcome_unknown(transport, tmp_path):
    with serving(transport, tmp_path) as server, connect(server) as connection, ThreadPoolExecutor() as pool:
        calling = pool.submit(connection.call, "hang", {}, timeout=60)
        wait_for(lambda: "hang" in lines(tmp_path / "trace"))
        os.kill(int(lines(tmp_path / "trace")[0]), signal.SIGKILL)
        with pytest.raises(McpError, match=r"gave no result for hang: (?!no answer)"):
            calling.result()
        with pytest.raises(McpError, match=r"gave no result for echo: (?!no answer)"):
            connection.call("echo", {"text": "anyone?"}, timeout=60)
    assert lines(tmp_path / "trace")[1:] == ["hang"]


def test_a_missing_program_is_named(tmp_path):
    with (
        pytest.raises(McpError, match=r'"files".*absent'),
        connect(Server("files", str(tmp_path / "absent"))),
    ):
        pass


def test_a_server_that_cannot_start_is_quoted_briefly():
    server = python("import sys; sys.exit('noise\\n' * 5000 + 'Set FILES_ROOT first')")
    with pytest.raises(McpError, match="Set FILES_ROOT first") as raised, connect(server):
        pass
    assert len(str(raised.value)) < 2200


def test_a_server_that_never_speaks_is_ended(tmp_path):
    program = "import os, signal, sys; print(os.getpid(), file=open(sys.argv[1], 'w')); signal.pause()"
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        connecting = pool.submit(connect(python(program, tmp_path / "trace"), stop=stop).__enter__)
        process = psutil.Process(int(wait_for(lambda: lines(tmp_path / "trace"))[0]))
        stop.set()
        assert isinstance(connecting.exception(), Stopped)
    assert not process.is_running()


def test_connecting_times_out():
    silent = python("import sys; sys.stdin.read()")
    with pytest.raises(McpError, match=r"no answer within 0\.2 s"), connect(silent, timeout=0.2):
        pass


def test_an_address_where_nothing_listens_is_an_error():
    server = Server("files", url=f"http://127.0.0.1:{free_port()}/mcp")
    with pytest.raises(McpError, match=r"could not be reached: (?!no answer)"), connect(server):
        pass


def test_a_refused_token_shows_the_status(http):
    with pytest.raises(McpError, match="HTTP 401"), connect(replace(http, headers={})):
        pass


@pytest.mark.parametrize(
    ("variable", "scheme", "speaks"),
    [("http_proxy", "http", "http"), ("ALL_PROXY", "socks5", "socks5"), ("all_proxy", "socks5h", "socks5")],
)
def test_a_server_is_reached_through_a_proxy(http, monkeypatch, variable, scheme, speaks):
    with ProxyServer(login="me:sesame") as proxy:
        monkeypatch.setenv(variable, f"{scheme}://me:sesame@{proxy.address}")
        with connect(http) as connection:
            assert connection.call("echo", {"text": "hi"}, timeout=60).text == "hi"
    assert set(proxy.asked) == {(speaks, "127.0.0.1")}


def test_a_server_that_no_proxy_exempts_is_reached_directly(http, monkeypatch):
    with ProxyServer() as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
        monkeypatch.setenv("no_proxy", "localhost, 127.0.0.0/8")
        with connect(http) as connection:
            assert connection.call("echo", {"text": "hi"}, timeout=60).text == "hi"
    assert proxy.asked == []


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("fault", [{"login": "me:other"}, {"login": "me:sesame", "status": 502}, None])
def test_a_failure_through_a_proxy_names_it_without_its_password(http, monkeypatch, scheme, fault):
    with ProxyServer(**fault or {}) as proxy:
        address = proxy.address if fault else f"127.0.0.1:{free_port()}"
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:sesame@{address}")
        with pytest.raises(McpError) as raised, connect(http):
            pass
    assert f"through the proxy {scheme}://{address} (ALL_PROXY)" in str(raised.value)
    assert "sesame" not in str(raised.value)
    print(raised.value)


def test_a_call_that_the_proxy_turns_away_is_known_not_to_have_run(http_connection, monkeypatch):
    with ProxyServer(status=502) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
        result = http_connection.call("echo", {"text": "hi"}, timeout=60)
    assert result.failed
    assert result.text.startswith(f"The call was not sent, through the proxy socks5://{proxy.address}")
