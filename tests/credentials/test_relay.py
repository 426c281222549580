"""The proxy towards a secret's hosts, as a client outside any sandbox meets it."""

import base64
import gzip
import http.client
import json
import socket
import ssl
import tracemalloc
from contextlib import ExitStack, closing

import pytest

from tareas_workers.network.proxy import Proxy
from tareas_workers.network.secrets import request_log
from tareas_workers.network.secrets.echoes import Echoes
from tareas_workers.network.secrets.keyring import Keyring, Secret
from tests.support.github_server import TOKEN
from tests.support.servers import wait_for

STAND_IN = Secret("GITHUB_TOKEN", (), "").stand_in
OURS = {"Authorization": f"Bearer {STAND_IN}"}
JSON = {"Content-Type": "application/json"}
STRANGER = "ghp_OfSomeoneElse0123456789abcdefghij"


def basic(login):
    return {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}


class Client:
    def __init__(self, stack, github, allowed):
        self.loopback = f"127.0.0.1:{github.plain_port}"
        own = ("api.github.com", "misnamed.test", self.loopback)
        secrets = [Secret("GITHUB_TOKEN", own, TOKEN), Secret("OTHER", ("github.com",), "other-value")]
        hosts = (*own, "github.com", "elsewhere.test")
        self.stack, self.proxy = stack, stack.enter_context(Proxy(hosts, Keyring(secrets, allowed)))
        self.trust = ssl.create_default_context(cadata=self.proxy.authority.certificate.decode())
        self.trust.verify_flags |= ssl.VERIFY_X509_STRICT
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = listener.getsockname()
        self.proxy.serve(listener)

    def connect(self, host="api.github.com", trust=None):
        connection = http.client.HTTPSConnection(*self.address, context=trust or self.trust, timeout=20)
        connection.set_tunnel(host)
        return self.stack.enter_context(closing(connection))

    def plain(self):
        return self.stack.enter_context(closing(http.client.HTTPConnection(*self.address, timeout=20)))

    def send(self, method="GET", path="/", body=None, headers=OURS, over=None):
        connection = over or self.connect()
        connection.request(method, path, body, headers)
        self.answer = connection.getresponse()
        self.body = self.answer.read()
        return self.answer.status

    def listed(self):
        return self.proxy.log.entries(str)


@pytest.fixture
def start(github):
    with ExitStack() as stack:
        yield lambda *allowed: Client(stack, github, allowed)


def test_the_value_goes_only_into_headers(start, github):
    client = start("POST api.github.com/**")
    headers = basic(f"ana@example.com:{STAND_IN}") | {"X-Api-Key": STAND_IN, "User-Agent": STAND_IN}
    assert client.send("POST", f"/{STAND_IN}?token={STAND_IN}", STAND_IN, headers) == 201
    [seen] = github.seen
    assert (seen.login, seen.headers["X-Api-Key"]) == (f"ana@example.com:{TOKEN}", TOKEN)
    assert (seen.path, seen.body) == (f"/{STAND_IN}?token={STAND_IN}", STAND_IN.encode())
    assert seen.headers["User-Agent"] == STAND_IN


def test_another_host_keeps_its_own_tls_and_gets_only_the_stand_in(start, github):
    client = start()
    own = ssl.create_default_context(cafile=github.roots)
    assert client.send(over=client.connect("elsewhere.test", own)) == 401
    assert (github.seen[0].login, client.listed()) == (STAND_IN, ())
    with pytest.raises(ssl.SSLCertVerificationError):
        client.send(over=client.connect(trust=own))


def test_the_host_of_another_secret_does_not_get_it(start, github):
    client = start()
    assert (client.send(over=client.connect("github.com")), github.seen) == (403, [])
    assert b"GITHUB_TOKEN is sent only to api.github.com" in client.body


def test_it_is_sent_only_over_verified_tls_or_to_a_listed_loopback_address(start, github):
    client = start()
    assert (client.send(over=client.connect("misnamed.test")), b"certificate" in client.body) == (502, True)
    assert (client.send(path="http://api.github.com/", over=client.plain()), github.seen) == (403, [])
    (tunnel := client.plain()).set_tunnel("api.github.com", 443)
    assert (client.send(headers=OURS | {"Host": "api.github.com:443"}, over=tunnel), github.seen) == (403, [])
    assert b"only over https" in client.body
    assert client.send(path=f"http://{client.loopback}/a", over=client.plain()) == 200
    assert client.send("DELETE", f"http://{client.loopback}/a", over=client.plain()) == 403
    assert github.lines() == [f"GET {client.loopback}/a"]


def test_without_requests_it_only_reads(start, github):
    client = start()
    methods = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "TRACE", "get")
    assert [client.send(method) for method in methods] == [200, 200, *[403] * 6]
    assert client.send("POST", headers={}) == client.send(body="DELETE / HTTP/1.1\r\nX: ") == 403
    assert len(github.seen) == 2


def test_the_path_that_was_checked_is_the_one_that_is_sent(start, github):
    client = start("GET api.github.com/repos/acme/**")
    assert client.send(path="/x/%2e%2E/repos/./%61cme//shop?q=../a") == 200
    for path in (
        "/repos/acme/../b",
        "/repos/acme/..%2fb",
        "/b#/../repos/acme",
        "https://github.com/repos/acme",
    ):
        assert client.send(path=path, headers=OURS | {"Host": "api.github.com"}) == 403, path
    assert github.lines() == ["GET api.github.com/repos/acme/shop?q=../a"]


def test_what_would_change_the_account_the_method_or_the_host_is_refused(start, github):
    client = start()
    for headers in (
        {"Authorization": f"Bearer {STRANGER}"},
        {"Authorization": f"Bearer {STRANGER}, Bearer {STAND_IN}"},
        *(basic(f"{STAND_IN}:{STRANGER}"), basic(f"{STRANGER}:{STAND_IN}"), basic("eve:hunter2")),
        *(OURS | {name: STRANGER} for name in ("PRIVATE-TOKEN", "X_Api_Key", "Cookie", "authorization")),
        *(OURS | {name: "DELETE"} for name in ("X-HTTP-Method-Override", "X-Original-URL")),
        OURS | {"Host": "elsewhere.test"},
    ):
        assert client.send(headers=headers) == 403, headers
    for query in (f"access_token={STRANGER}", f"a=1&private%5Ftoken={STRANGER}", "_method=DELETE"):
        assert client.send(path=f"/?{query}") == 403, query
    for query in (
        "a=1;_method=DELETE",
        ".method=DELETE",
        "%24httpMethod=DELETE",
        "x-http-method-override=PUT",
    ):
        assert client.send(path=f"/?{query}") == 403, query
    assert github.seen == []
    ordinary = OURS | {"Idempotency-Key": STRANGER, "npm-auth-type": "web"}
    assert client.send(path=f"/?key=SHOP&pageToken={STRANGER}", headers=ordinary) == 200


def test_a_graphql_query_passes_and_whatever_could_be_a_mutation_does_not(start, github):
    client, query = start("QUERY api.github.com/graphql"), {"query": "{ viewer { login } }"}
    named = 'query mutation($a: String = "mutation {") { ...F } # mutation\nfragment F on Query { a }'
    for sent in (query, {"query": named, "variables": {"a": "b"}}, [query, query]):
        assert client.send("POST", "/graphql", json.dumps(sent), OURS | JSON) == 200
    mutation = {"query": "mutation { a }"}
    others = [mutation, [query, mutation], query | {"Query": "mutation { a }"}, query | {"id": "stored"}, []]
    texts = (
        "query A { a } mutation B { a }",
        "subscription { a }",
        "{ a",
        "{a" * 5000,
        f"{{ a }} #{'x' * 10**6}",
    )
    others += [{"query": text} for text in texts]
    for body in (*map(json.dumps, others), '{"query": "mutation { a }", "query": "{ a }"}', "[" * 10**5, ""):
        assert client.send("POST", "/graphql", body, OURS | JSON) == 403, body[:60]
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert client.send("POST", "/graphql", json.dumps(query), OURS | form) == 403
    assert client.send("POST", "/graphql?query=mutation{a}", json.dumps(query), OURS | JSON) == 403
    assert client.send("QUERY", "/graphql", json.dumps(mutation), OURS | JSON) == 403
    assert [json.loads(github.seen[0].body), len(github.seen)] == [query, 3]


def test_an_echo_is_masked_in_the_head_and_the_body(start, github):
    def echo(handler):
        sent = handler.headers["Authorization"]
        handler.answer(f"{sent} {TOKEN}".encode(), headers={"X-Got": TOKEN, "Set-Cookie": "session=1"})

    client, github.pages["/"] = start(), echo
    client.send(headers=basic(f"x:{STAND_IN}") | {"Accept-Encoding": "gzip", "Range": "bytes=0-9"})
    assert client.body.decode().replace(".", "") == "Basic «masked» «masked»"
    assert (TOKEN in str(client.answer.headers), client.answer.headers["Set-Cookie"]) == (False, None)
    assert [github.seen[0].headers[name] for name in ("Accept-Encoding", "Range")] == ["identity", None]
    github.pages["/"] = lambda h: h.answer(
        gzip.compress(TOKEN.encode()), headers={"Content-Encoding": "gzip"}
    )
    assert (client.send(), b"could not be masked" in client.body) == (502, True)


def test_an_echo_is_masked_wherever_the_body_is_cut_and_however_it_is_encoded():
    body = f"data: {TOKEN}{TOKEN}\n\nend {TOKEN[:9]}".encode()
    for size in range(1, len(body)):
        echoes = Echoes([TOKEN])
        parts = [echoes.more(body[at : at + size]) for at in range(0, len(body), size)]
        shown = b"".join([*parts, echoes.rest()])
        assert shown.decode().replace(".", "") == f"data: «masked»«masked»\n\nend {TOKEN[:9]}"
        assert len(shown) == len(body)
    assert Echoes([TOKEN]).more(b"data: 1\n\n") == b"data: 1\n\n"
    for before in ("", "a", "ab"):
        assert "«masked»".encode() in Echoes([TOKEN]).masked(base64.b64encode(f"{before}{TOKEN}!".encode()))


def test_each_request_of_a_connection_is_checked_and_a_closed_one_is_dialled_again(start, github):
    def last(handler):
        handler.answer()
        handler.close_connection = True
        github.closing = handler.connection

    client, github.pages["/last"] = start(), last
    over = client.connect()
    assert [client.send(path=path, over=over) for path in ("/a", "/a", "/last")] == [200] * 3
    wait_for(lambda: hasattr(github, "closing") and github.closing.fileno() < 0)
    assert [client.send(over=over), client.send("DELETE", over=over)] == [200, 403]
    assert len({seen.client for seen in github.seen}) == 2
    listed = [(each.method, each.status, each.count) for each in client.listed()]
    assert listed == [("GET", 200, 2), ("GET", 200, 1), ("GET", 200, 1), ("DELETE", None, 1)]


def test_a_flood_of_reads_hides_no_write(start, monkeypatch):
    monkeypatch.setattr(request_log, "MOST_LISTED", 2)
    client = start("GET api.github.com/**", "POST api.github.com/a")
    over = client.connect()
    for number in range(6):
        client.send(path=f"/{number}", over=over)
    client.send("POST", "/a", over=over)
    assert [(each.url, each.count) for each in client.listed()][2:] == [
        ("(other addresses)", 4),
        ("https://api.github.com/a", 1),
    ]


def test_bodies_are_streamed_both_ways(start, github):
    block, blocks = bytes(100_000), 300

    def large(handler):
        handler.answer(headers={"Content-Length": len(block) * blocks})
        for _ in range(blocks):
            handler.wfile.write(block)

    github.pages["/large"], github.keeps_bodies = large, False
    over = start("POST api.github.com/large").connect()
    over.connect()
    tracemalloc.start()
    try:
        over.request("POST", "/large", (block for _ in range(blocks)), OURS)
        answer = over.getresponse()
        size = sum(map(len, iter(lambda: answer.read(len(block)), b"")))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert size == github.received == len(block) * blocks
    assert peak < 3_000_000
