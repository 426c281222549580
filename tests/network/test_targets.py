import pytest

from tareas_workers.network.fetching import FetchError, Target, target_of


@pytest.mark.parametrize(
    ("typed", "url", "host", "port"),
    [
        (" HTTPS://Example.COM./A?b=C#top\n", "https://example.com/A?b=C", "example.com", 443),
        ("example.com", "https://example.com/", "example.com", 443),
        ("//example.com?a", "https://example.com/?a", "example.com", 443),
        ("localhost:8080/a", "https://localhost:8080/a", "localhost", 8080),
        ("<http://example.com:80/a b>", "http://example.com/a%20b", "example.com", 80),
        ("http://example.com:443", "http://example.com:443/", "example.com", 443),
        ("ñu.example/año?q=%20é", "https://xn--u-qga.example/a%C3%B1o?q=%20%C3%A9", "xn--u-qga.example", 443),
        ("http://[0:0::1]:81/", "http://[::1]:81/", "[::1]", 81),
        ("a.test/@me?to=http://b.test", "https://a.test/@me?to=http://b.test", "a.test", 443),
    ],
)
def test_url_is_read_as_models_type_it(typed, url, host, port):
    assert target_of(typed) == target_of(url) == Target(url, host, port)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "no host"),
        ("/page", "no host"),
        ("https:example.com", "no host"),
        ("file:///notes.txt", 'not "file"'),
        ("javascript:alert(1)", 'not "javascript"'),
        ("https://me:sesame@example.com", "user or password"),
        ("https://a.test\\@b.test", "user or password"),
        ("https://me:sesame＠example.com", "host cannot be read"),
        ("https://a.test\\.b.test", "neither"),
        ("the news of today", "neither"),
        ("http://127.1/", "neither"),
        ("http://[::1/", "host cannot be read"),
        ("http://example.com:0", "1 to 65535"),
        ("http://example.com:http", "1 to 65535"),
        ("http://example.com/a\r\nCookie: b", r"U\+000D"),
        pytest.param("http://example.com/" + "é" * 1000, "most is 4,000", id="long"),
    ],
)
def test_bad_url_is_refused_with_its_cause(typed, cause):
    with pytest.raises(FetchError, match=cause) as raised:
        target_of(typed)
    assert "sesame" not in str(raised.value)
