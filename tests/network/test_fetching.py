import gzip
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from tareas_workers.network import addresses, fetching
from tareas_workers.network.download import Message


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        with suppress(OSError):
            self.server.pages[self.path](self)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.requests = {}, []
        self.port = self.server_address[1]
        self.entry = f"127.0.0.1:{self.port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def url(self, path="/", host="site.test"):
        return f"http://{host}:{self.port}{path}"


def answer(body=b"hello", status=200, **headers):
    def send(handler):
        handler.send_response(status)
        for name, value in {"Content_Type": "text/plain", "Content_Length": len(body), **headers}.items():
            if value is not None:
                handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(body)

    return send


def redirect(location, **headers):
    return answer(status=302, Location=location, **headers)


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(tls=None):
            server = stack.enter_context(Server(tls))
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def ended():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    names = []

    def resolve(host, _):
        names.append(host)
        if host == "unknown.test":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return ["127.0.0.1"]

    monkeypatch.setattr(addresses, "resolve", resolve)
    return names


def fetch(server, url=None, **changes):
    given = {"listed": [server.entry], "follow": lambda _: Message(), "timeout": 30}
    given |= {"stopped": threading.Event(), **changes}
    return fetching.fetch(fetching.target_of(url or server.url()), Message(), **given)


def test_name_is_looked_up_once_and_sent_as_the_host(server, looked_up):
    server.pages["/a%C3%B1o?q=1"] = answer(b"<h1>Hi</h1>", Content_Type="text/html")
    page = fetch(server, server.url("/año?q=1"))
    assert (page.ok, page.text, page.refused, page.unfollowed) == (True, "# Hi", {}, None)
    assert page.reached == [server.requests[0].headers["Host"]] == [f"site.test:{server.port}"]
    assert looked_up == ["site.test"]


@pytest.mark.parametrize("host", ["site.test", "127.0.0.1"])
def test_unlisted_local_address_is_refused(server, host):
    page = fetch(server, server.url(host=host), listed=[f"site.test:{server.port}"])
    assert (page.ok, page.reached, server.requests) == (False, [], [])
    assert page.refused == {f"{host}:{server.port}": page.text}
    assert "local or private" in page.text


def test_address_rule_holds_for_a_redirect(server, serve):
    inner = serve()
    server.pages["/"] = redirect(inner.url())
    page = fetch(server)
    assert (page.ok, list(page.refused), inner.requests) == (False, [f"site.test:{inner.port}"], [])


def test_declined_redirect_is_neither_requested_nor_looked_up(server, looked_up):
    server.pages["/"] = redirect(server.url("/next", host="OTHER.test"))
    page = fetch(server, follow=lambda _: None)
    assert page.unfollowed == fetching.target_of(server.url("/next", host="other.test"))
    assert (page.ok, looked_up, len(server.requests)) == (False, ["site.test"], 1)


def test_five_redirects_are_each_checked_and_a_sixth_is_not_followed(server):
    server.pages = {f"/{n}": redirect(str(n - 1)) for n in range(1, 7)} | {"/0": answer()}
    asked = []
    page = fetch(server, server.url("/5"), follow=lambda target: asked.append(target.url) or Message())
    assert (page.text, page.url, len(page.reached)) == ("hello", server.url("/0"), 1)
    assert asked == [server.url(f"/{n}") for n in (4, 3, 2, 1, 0)]
    assert "Gave up after 5 redirects" in fetch(server, server.url("/6")).text


def test_no_cookie_login_or_proxy_is_used(server, serve, monkeypatch, tmp_path):
    proxy = serve()
    (tmp_path / "netrc").write_text("default login me password sesame")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://{proxy.entry}")
    server.pages = {"/": redirect("/next", Set_Cookie="a=b"), "/next": answer()}
    assert fetch(server).ok
    assert not proxy.requests
    assert not {"Cookie", "Authorization"} & set(server.requests[1].headers)


@pytest.mark.parametrize(
    ("send", "cause"),
    [
        (answer(b"<p>No such page", 404, Content_Type="text/html"), "HTTP 404 Not Found.\n\nNo such page"),
        (answer(b"x" * 50_000, 503), "HTTP 503"),
        (answer(status=302), "HTTP 302"),
        (answer(b"", Content_Type="application/zip", Content_Length=9_000_000), "zip (9,000,000 bytes)"),
        (answer(b"", Content_Type="application/pdf", Content_Length=21_000_000), "larger than 20 MB"),
        (answer(b"%PDF-1.7 and no more", Content_Type="application/pdf"), "could not be read"),
        (answer(b"PNG", Content_Type="image/png", Content_Length=None), "image/png (3 bytes)"),
        (answer(b"\0\1\2", Content_Type=None), "binary data (3 bytes)"),
        (answer(Content_Length=100), "cut short"),
        (answer(Content_Encoding="gzip"), "compression cannot be read"),
        (answer(gzip.compress(gzip.compress(b"a")), Content_Encoding="gzip, gzip"), "gzip and gzip"),
        (answer(Content_Encoding="br"), "uses br"),
        (lambda handler: handler.wfile.write(b"not HTTP\r\n\r\n"), "broken"),
        (redirect("file:///notes.txt"), "Only http and https"),
        (redirect("http://me:sesame@site.test/"), "user or password"),
        (redirect("http://[site.test/"), "host cannot be read"),
        (redirect("http://unknown.test/"), "could not be looked up"),
    ],
)
def test_failure_names_its_cause(server, send, cause):
    server.pages["/"] = send
    page = fetch(server)
    assert not page.ok
    assert cause in page.text
    assert len(page.text) < 1200


def test_closed_port_is_not_reached(server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        entry = f"127.0.0.1:{closed.getsockname()[1]}"
        page = fetch(server, f"http://{entry}", listed=[entry])
    assert (page.ok, page.reached) == (False, [])
    assert "nothing listens" in page.text


def test_next_address_is_tried_when_one_is_closed(server, monkeypatch):
    server.pages["/"] = answer()
    with socket.socket() as closed:
        closed.bind(("127.0.0.2", server.port))
        monkeypatch.setattr(addresses, "resolve", lambda *_: ["127.0.0.2", "127.0.0.1"])
        assert fetch(server, listed=[server.entry, f"127.0.0.2:{server.port}"]).ok


def test_empty_page_says_so(server):
    server.pages["/"] = answer(b"<script>draw()</script>", Content_Type="text/html")
    assert "no text" in fetch(server).text


@pytest.mark.parametrize("encoding", [None, "gzip"])
def test_endless_body_is_cut_and_says_so(server, encoding):
    chunk = gzip.compress(b"a" * 8_000_000) if encoding else b"a" * 100_000

    def endless(handler):
        answer(b"", Content_Length=None, Content_Encoding=encoding)(handler)
        while True:
            handler.wfile.write(chunk)

    server.pages["/"] = endless
    page = fetch(server)
    assert page.ok
    assert page.text[4_999_999:] == "a\n\n[Cut here: the page is larger than 5 MB.]"


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nSlow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_dripping_server_cannot_outlast_the_deadline(server, ended, start):
    def drip(handler):
        handler.wfile.write(start)
        while not ended.wait(0.01):
            handler.wfile.write(b"a")

    server.pages["/"] = drip
    page = fetch(server, timeout=0.2)
    assert (page.ok, page.text) == (False, f"Fetching {server.url()} timed out after 0.2 s.")


def test_slow_look_up_cannot_outlast_the_deadline(server, ended, monkeypatch):
    monkeypatch.setattr(addresses, "resolve", lambda *_: ended.wait() and ["127.0.0.1"])
    assert "timed out" in fetch(server, timeout=0.1).text


def test_stopping_ends_a_fetch_that_waits(server, ended):
    stopped = threading.Event()
    server.pages["/"] = lambda _: (stopped.set(), ended.wait())
    page = fetch(server, stopped=stopped)
    assert (page.ok, len(page.reached)) == (False, 1)
    assert "was stopped" in page.text


def test_certificate_is_checked_against_the_name(serve, monkeypatch, tmp_path):
    authority, tls, named = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("site.test", "127.0.0.1").configure_cert(tls)
    tls.sni_callback = lambda _, name, __: named.append(name)
    server = serve(tls)
    server.pages["/"] = answer()
    assert "certificate is not valid" in fetch(server, f"site.test:{server.port}").text
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    assert fetch(server, f"site.test:{server.port}").text == "hello"
    assert "Hostname mismatch" in fetch(server, f"other.test:{server.port}").text
    assert (named, len(server.requests)) == (["site.test", "site.test", "other.test"], 1)


def test_https_to_a_plain_server_suggests_http(server, monkeypatch):
    def refuse(handler):
        handler.request.recv(65536)
        handler.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    monkeypatch.setattr(Handler, "handle", refuse)
    assert "may need http://" in fetch(server, server.entry).text
