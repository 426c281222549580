import http.client
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tareas_workers.network import addresses
from tareas_workers.network import proxy as proxy_module
from tareas_workers.network.proxy import Proxy
from tests.support.origin import origin
from tests.support.servers import free_port, wait_for


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    asked = []

    def resolve(host, port):
        asked.append(host)
        if host == "unknown.test":
            raise socket.gaierror(socket.EAI_NONAME, "No such name")
        return ["127.0.0.1"]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return asked


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def web(tmp_path, stack):
    (tmp_path / "page").write_text("hello")
    return stack.enter_context(origin(tmp_path))


@pytest.fixture
def bare(stack):
    """A listening socket, for a test that plays the server."""
    server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    server.settimeout(10)
    return server, f"127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture
def start(stack):
    """Gives a proxy, and a function that sends text on a new connection to it."""

    def start(*hosts):
        proxy = stack.enter_context(Proxy(hosts))
        listener = socket.create_server(("127.0.0.1", 0))
        address = listener.getsockname()
        proxy.serve(listener)

        def send(text):
            client = socket.create_connection(address, timeout=10)
            stack.callback(client.close)
            client.sendall(text.encode())
            return client

        return proxy, send

    return start


def head(method, target, *lines):
    return "\r\n".join([f"{method} {target} HTTP/1.1", "Host: other.test", *lines, "", ""])


def rest(connection):
    with closing(connection):
        return b"".join(iter(lambda: connection.recv(65536), b"")).decode()


def test_request_goes_to_the_checked_host_without_the_proxy_s_headers(start, web, lookups):
    name = f"site.test:{web.port}"
    proxy, send = start(name, web.entry)
    answer = rest(send(head("GET", f"http://{name}/page?a=1", "Proxy-Authorization: x", "Accept: y")))
    assert answer.startswith("HTTP/1.1 200") and answer.endswith("Connection: close\r\n\r\nhello")
    ((path, headers),) = web.requests
    assert (path, dict(headers)) == ("/page?a=1", {"Host": name, "Accept": "y", "Connection": "close"})
    assert (proxy.reached, proxy.refused, lookups) == ([name], {}, ["site.test"])


@pytest.mark.parametrize("form", ["CONNECT {}:443", "GET http://{}/", "GET http://site.test@{}/"])
def test_unlisted_name_is_refused_before_any_look_up(start, lookups, form):
    proxy, send = start("site.test")
    answer = rest(send(head(*form.format("Secret.Site.Test.").split())))
    why = "secret.site.test is not in the task's hosts."
    assert answer.startswith(f"HTTP/1.1 403 {why}") and answer.endswith(f"\r\n\r\n{why}\n")
    assert (proxy.reached, proxy.refused, lookups) == ([], {"secret.site.test": why}, [])


@pytest.mark.parametrize("form", ["CONNECT {}", "GET http://{}/page"])
def test_listed_name_does_not_lead_to_an_unlisted_local_address(start, web, form):
    name = f"site.test:{web.port}"
    proxy, send = start(name)
    assert rest(send(head(*form.format(name).split()))).startswith("HTTP/1.1 403")
    assert f"leads to {web.entry}, a local or private address" in proxy.refused[name]
    assert (proxy.reached, web.requests) == ([], [])


def test_connection_cannot_go_on_to_a_second_request(start, bare, web):
    server, entry = bare
    _, send = start(entry)
    client = send(
        head("GET", f"http://{entry}", "Connection: keep-alive") + head("GET", f"http://{web.entry}/")
    )
    accepted, _ = server.accept()
    accepted.sendall(b"HTTP/1.1 204 Fine\r\nConnection: keep-alive\r\n\r\n")
    assert rest(client) == "HTTP/1.1 204 Fine\r\nConnection: close\r\n\r\n"
    assert rest(accepted) == f"GET / HTTP/1.1\r\nHost: {entry}\r\nConnection: close\r\n\r\n"
    assert web.requests == []


@pytest.mark.parametrize("chunked", [False, True])
def test_large_body_goes_both_ways(start, web, chunked):
    _, send = start(web.entry)
    body = os.urandom(3_000_000)
    client = http.client.HTTPConnection(web.entry)
    client.sock = send("")
    client.request("POST", f"http://{web.entry}/", iter([body]) if chunked else body)
    assert client.getresponse().read() == body


def test_client_that_waits_to_send_its_body_is_told_to_go_on(start, web):
    _, send = start(web.entry)
    client = send(head("POST", f"http://{web.entry}/", "Content-Length: 2", "Expect: 100-continue"))
    assert client.recv(100).startswith(b"HTTP/1.1 100")
    client.sendall(b"hi")
    assert rest(client).endswith("\r\n\r\nhi")


def test_tunnel_carries_early_data_and_an_answer_after_the_client_is_done(start, bare):
    server, entry = bare
    _, send = start(entry)
    client = send(head("CONNECT", entry) + "question")
    client.shutdown(socket.SHUT_WR)
    accepted, _ = server.accept()
    with accepted:
        assert rest(accepted.dup()) == "question"
        accepted.sendall(b"answer")
    assert rest(client) == "HTTP/1.1 200 Connected\r\n\r\nanswer"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("nonsense\r\n\r\n", 400),
        (head("GET", "/page"), 400),
        (head("GET", "https://site.test/"), 400),
        (head("GET", "http://127.1/"), 400),
        (head("CONNECT", "site.test"), 400),
        (head("CONNECT", "site.test:99999"), 400),
        (head("POST", "http://site.test/", "Content-Length: 1", "Transfer-Encoding: chunked"), 400),
        pytest.param(head("GET", "http://site.test/", f"Long: {'x' * 200_000}"), 431, id="long"),
    ],
)
def test_bad_request_is_answered_and_goes_nowhere(start, lookups, text, status):
    proxy, send = start("site.test")
    assert rest(send(text)).startswith(f"HTTP/1.1 {status}")
    assert (proxy.reached, lookups) == ([], [])


def test_host_that_is_down_is_neither_reached_nor_refused(start):
    closed = f"127.0.0.1:{free_port()}"
    proxy, send = start("unknown.test", closed)
    assert "502 Cannot reach unknown.test: No such name." in rest(send(head("CONNECT", "unknown.test:443")))
    assert f"502 Cannot reach {closed}: Connection refused." in rest(send(head("CONNECT", closed)))
    assert (proxy.reached, proxy.refused) == ([], {})


def test_server_that_hangs_up_is_reported(start, bare):
    server, entry = bare
    _, send = start(entry)
    client = send(head("GET", f"http://{entry}/"))
    server.accept()[0].close()
    assert rest(client).startswith("HTTP/1.1 502 127.0.0.1 gave no answer")


def test_records_are_ordered_distinct_and_bounded(start, web):
    proxy, send = start(f"*.site.test:{web.port}", web.entry)
    for number in [0, *range(110)]:
        rest(send(head("GET", f"http://n{number}.site.test:{web.port}/page")))
        rest(send(head("GET", f"http://n{number}.other.test/")))
    assert proxy.reached == [f"n{number}.site.test:{web.port}" for number in range(100)]
    assert list(proxy.refused) == [f"n{number}.other.test" for number in range(100)]


def test_burst_of_connections_waits_its_turn(start, web, monkeypatch):
    monkeypatch.setattr(proxy_module, "MOST_CONNECTIONS", 2)
    _, send = start(web.entry)
    with ThreadPoolExecutor(20) as pool:
        answers = pool.map(lambda _: rest(send(head("GET", f"http://{web.entry}/page"))), range(20))
    assert all(answer.endswith("hello") for answer in answers)


def test_connection_that_finds_no_room_is_told_so(start, monkeypatch):
    monkeypatch.setattr(proxy_module, "MOST_CONNECTIONS", 2)
    monkeypatch.setattr(proxy_module, "QUEUE_SECS", 0.01)
    _, send = start()
    *_, third = send(""), send(""), send("")
    assert rest(third).startswith("HTTP/1.1 503 Too many connections")


def test_closing_ends_every_connection_and_thread(start, bare):
    server, entry = bare
    proxy, send = start(entry)
    ends = [send(""), send(head("CONNECT", entry)), send(head("GET", f"http://{entry}/"))]
    ends += [server.accept()[0], server.accept()[0]]
    proxy.__exit__()
    for end in ends:
        rest(end)
    wait_for(lambda: all(thread.name != "proxy" for thread in threading.enumerate()))


def test_look_up_that_outlasts_the_proxy_dials_nothing(start, bare, monkeypatch):
    server, entry = bare
    asked, answer = threading.Event(), threading.Event()
    monkeypatch.setattr(addresses, "resolve", lambda *_: (asked.set(), answer.wait(), ["127.0.0.1"])[-1])
    name = entry.replace("127.0.0.1", "slow.test")
    proxy, send = start(name, entry)
    send(head("CONNECT", name))
    asked.wait()
    proxy.__exit__()
    answer.set()
    wait_for(lambda: all(thread.name != "proxy" for thread in threading.enumerate()))
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.accept()
