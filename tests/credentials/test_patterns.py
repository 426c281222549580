import pytest

from tareas.task import requests


@pytest.mark.parametrize(
    ("pattern", "covered", "others"),
    [
        ("/a/*/labels", ["/a/7/labels", "/a/7/labels/", "//a/./7/%6cabels"], ["/a/labels", "/a/7/8/labels"]),
        ("/a/*/labels", ["/a/se%C3%B1al/labels"], ["/a/7%2Fx/labels", "/a/7%253F/labels", "/a/7;x/labels"]),
        (
            "/a/shop/**",
            ["/a/shop", "/a/shop/b/c", "/a/shop/b%2Fc"],
            ["/a/shopping", "/a/shop/../b", "/A/shop"],
        ),
        ("/p/acme%2Fshop/*", ["/p/acme%2fshop/1"], ["/p/acme/shop/1", "/p/acme%2Fshop"]),
        ("/", ["/", "/a/.."], ["/a"]),
    ],
)
def test_which_paths_a_pattern_covers(pattern, covered, others):
    entries = [requests.entry(f"get A.test{pattern}")]
    paths = [*covered, *others]
    assert [
        p for p in paths if requests.covering(entries, "GET", "a.test", 443, requests.normalised(p))
    ] == covered


def test_the_method_the_host_and_the_port_count():
    tried = [
        ("HEAD", "x.a.test", 443),
        ("POST", "x.a.test", 443),
        ("GET", "a.test", 443),
        ("GET", "x.a.test", 81),
    ]
    assert [each for each in tried if requests.covering(["GET *.a.test/**"], *each, "/")] == tried[:1]


@pytest.mark.parametrize("segment", ["..%2Fb", "%252e%252e", "..;x", "..\\b", "b%00", "b%0d%0aX", "..%20"])
def test_a_path_that_servers_read_in_different_ways_is_refused(segment):
    with pytest.raises(ValueError, match="hides"):
        requests.normalised(f"/a/{segment}/c")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.test/x", "expected a method, a host and a path"),
        ("FETCH a.test/x", 'as the method, got "FETCH"'),
        ("GET https://a.test/x", "no scheme"),
        ("GET a.test", 'write "GET a.test/\\*\\*"'),
        ("GET /x", "expected a host"),
        ("GET a.test/**/x", "must come last"),
        ("GET a.test/x*", "whole segment"),
        ("GET a.test/x?y=1", "more than a path"),
        ("GET a.test/x/../y", "the path that it leads to"),
        ("GET a.test/{owner}", "for a segment that varies"),
        (f"GET a.test/{'x' * 2000}", "the limit is 2,000"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        requests.entry(text)
