import pytest

from tareas.task import hosts


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (" Example.COM. ", "example.com"),
        ("*.Example.com:08443", "*.example.com:8443"),
        ("españa.example", "xn--espaa-rta.example"),
        ("127.0.0.1:8080", "127.0.0.1:8080"),
        ("::1", "[::1]"),
        ("[0:0::1]:8080", "[::1]:8080"),
    ],
)
def test_entry_has_one_stored_form(written, stored):
    assert hosts.entry(written) == hosts.entry(stored) == stored


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("https://example.com", "no scheme, path or range"),
        ("10.0.0.0/8", "no scheme, path or range"),
        ("*.com", "before a domain"),
        ("*.127.0.0.1", "before a domain"),
        ("example.com:0", "between 1 and 65535"),
        ("example.com:65536", "between 1 and 65535"),
        *((text, "expected a host") for text in ("", "*", "a*.example.com", "a b", "a..b", "a.test:http")),
        *((text, "expected a host") for text in ("127.1", "0x7f000001", "2130706433", "[fe80::1%eth0]")),
    ],
)
def test_bad_entry_is_refused_with_the_cause(written, cause):
    with pytest.raises(ValueError, match=cause):
        hosts.entry(written)


def test_password_in_an_entry_is_not_repeated():
    with pytest.raises(ValueError, match="no user or password") as caught:
        hosts.entry("https://me:hunter2@example.com")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("entry", "host", "port", "covered"),
    [
        ("example.com", "example.com", 80, True),
        ("example.com", "example.com", 443, True),
        ("example.com", "example.com", 22, False),
        ("example.com", "www.example.com", 443, False),
        ("example.com", "example.com.other.test", 443, False),
        ("example.com:8443", "example.com", 8443, True),
        ("example.com:8443", "example.com", 443, False),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "notexample.com", 443, False),
        ("[::1]:8080", "[::1]", 8080, True),
    ],
)
def test_what_an_entry_covers(entry, host, port, covered):
    assert hosts.covering(["first.test", entry], host, port) == (entry if covered else None)


@pytest.mark.parametrize(("port", "entry"), [(80, "a.test"), (443, "a.test"), (8080, "a.test:8080")])
def test_host_is_shown_as_the_entry_that_would_cover_it(port, entry):
    assert hosts.covering([hosts.entry_for("a.test", port)], "a.test", port) == entry
