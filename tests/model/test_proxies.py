import asyncio
import os

import httpx2
import pytest

from tareas_workers.proxies import ProxySettingError, http_client, proxy_for
from tests.support.model_server import text
from tests.support.proxy_server import ProxyServer


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_all


def post(server, scheme="http"):
    async def send():
        async with http_client() as client:
            url = f"{scheme}://127.0.0.1:{server.server_address[1]}/v1/chat/completions"
            return await client.post(url, json={"model": "m", "messages": [{"role": "user", "content": "?"}]})

    server.replies(text("arrived"))
    return asyncio.run(send()).json()["choices"][0]["message"]["content"]


@pytest.mark.parametrize(
    ("variable", "value", "speaks"),
    [
        ("HTTP_PROXY", "http://{}", "http"),
        ("http_proxy", " {} ", "http"),
        ("ALL_PROXY", "HTTP://{}/", "http"),
        ("ALL_PROXY", "socks5://{}", "socks5"),
        ("all_proxy", "socks://{}/", "socks5"),
        ("HTTP_PROXY", "socks5h://{}", "socks5"),
    ],
)
def test_a_request_goes_through_the_proxy(server, environment, variable, value, speaks):
    with ProxyServer() as proxy:
        environment(HTTPS_PROXY="ftp://not this one", **{variable: value.format(proxy.address)})
        assert post(server) == "arrived"
    assert proxy.asked == [(speaks, "127.0.0.1")]


@pytest.mark.parametrize("scheme", ["http://", "socks5://", ""])
@pytest.mark.parametrize("password", ["p%40ss%2F%231", "p@ss/#1"])
def test_credentials_are_sent_and_never_shown(server, environment, scheme, password):
    with ProxyServer(login="me:p@ss/#1") as proxy:
        environment(ALL_PROXY=f"{scheme}me:{password}@{proxy.address}")
        assert post(server) == "arrived"
    assert proxy_for("http://a.test") == f"the proxy {scheme or 'http://'}{proxy.address} (ALL_PROXY)"


@pytest.mark.parametrize("login", ["", "me:wrong@"])
@pytest.mark.parametrize(("scheme", "to"), [("http", "http"), ("http", "https"), ("socks5", "http")])
def test_a_refused_login_names_the_variable(server, environment, scheme, to, login):
    with ProxyServer(login="me:right") as proxy:
        environment(ALL_PROXY=f"{scheme}://{login}{proxy.address}")
        with pytest.raises(ProxySettingError, match="valid user name and password in ALL_PROXY"):
            post(server, to)


@pytest.mark.parametrize(
    "value",
    [
        "socks4://me:sesame@127.0.0.1:1",
        "http://me:sesame",
        "http://me:sesame@",
        "me:sesame@127.0.0.1:99999",
        "http://[::1",
        "http://two words",
        "://",
    ],
)
def test_an_unusable_proxy_fails_only_the_requests_that_would_use_it(server, environment, value):
    environment(ALL_PROXY=value)
    with pytest.raises(ProxySettingError, match=r"^ALL_PROXY ") as raised:
        post(server)
    assert "sesame" not in str(raised.value)
    assert proxy_for("http://a.test") == "the proxy in ALL_PROXY"
    environment(NO_PROXY="127.0.0.1")
    assert post(server) == "arrived"


def test_a_server_that_is_no_socks_proxy_is_a_proxy_error(server, environment, monkeypatch):
    with ProxyServer() as proxy:
        monkeypatch.setattr(proxy.RequestHandlerClass, "_socks", lambda handler: handler._refuse(400))
        environment(ALL_PROXY=f"socks5://{proxy.address}")
        with pytest.raises(httpx2.ProxyError, match="did not answer in SOCKS5"):
            post(server)


@pytest.mark.parametrize(
    ("variables", "chosen"),
    [
        ({"HTTP_PROXY": "a:1"}, None),
        ({"HTTPS_PROXY": "", "ALL_PROXY": " "}, None),
        ({"HTTPS_PROXY": " ", "ALL_PROXY": "b:1"}, "the proxy http://b:1 (ALL_PROXY)"),
        ({"HTTPS_PROXY": "a:1", "ALL_PROXY": "b:1"}, "the proxy http://a:1 (HTTPS_PROXY)"),
        ({"HTTPS_PROXY": "a:1", "https_proxy": "[::1]:2"}, "the proxy http://[::1]:2 (https_proxy)"),
    ],
)
def test_the_most_particular_variable_wins(environment, variables, chosen):
    environment(**variables)
    assert proxy_for("https://a.test/v1") == chosen


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("other.test, *", "https://a.test", None),
        ("a.test", "https://api.A.test.", "https://nota.test"),
        (".a.test", "https://a.test", "https://a.test.b.test"),
        ("*.A.test", "https://api.a.test", "https://b.test"),
        ("b.test a.test , ,", "https://a.test", "https://c.test"),
        ("a.test:443", "https://a.test", "http://a.test"),
        ("localhost:11434", "http://localhost:11434/v1", "http://localhost:8080"),
        ("http://a.test", "http://a.test", "https://a.test"),
        ("127.0.0.1:81", "http://127.0.0.1:81", "http://127.0.0.1"),
        ("127.0.0.1/24", "http://127.0.0.9:81", "http://127.0.1.9"),
        ("::1", "http://[::1]:81", "http://[::2]"),
        ("[0:0::1]", "http://[::1]", "http://a.test"),
        ("[::1]:81", "http://[::1]:81", "http://[::1]:82"),
        ("fd00::/8", "http://[fd12::1]", "http://127.0.0.1"),
        ("[oops,a:b,<local>,.,10.0.0.0/99,a.test", "http://a.test", "http://b.test"),
    ],
)
def test_no_proxy_exempts_what_it_names_and_nothing_else(environment, no_proxy, exempt, proxied):
    environment(ALL_PROXY="socks5://127.0.0.1:1080", NO_PROXY=no_proxy)
    assert proxy_for(exempt) is None
    if proxied:
        assert proxy_for(proxied) == "the proxy socks5://127.0.0.1:1080 (ALL_PROXY)"
