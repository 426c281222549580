import pytest

from tareas.web.pages import FORMS, PAGES
from tests.support.site import Site, now
from tests.support.web import serving
from tests.web.pages.visitor import Html, Visitor, ask, status_of


def test_every_page_and_form_sends_a_stranger_to_the_login(stranger):
    for method, paths in (("GET", PAGES), ("POST", FORMS)):
        for path in paths:
            response = stranger.client.request(method, path.format(id="abc", name="abc"))
            assert (response.status_code, response.next_request.url.path) == (303, "/login"), path


def test_the_link_logs_in_and_leaves_the_token_in_no_address_or_cookie(stranger, served):
    response = stranger.client.get("/login", params={"token": served.token})
    cookie = response.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert served.token not in cookie
    assert response.next_request.url == f"{served.url}/"
    assert "Schedule your first task" in stranger.open("/").text


def test_the_agent_token_opens_no_page(stranger, served):
    assert "opens only /mcp" in stranger.open(f"/login?token={served.agent_token}").text
    assert not stranger.client.cookies
    with served.client(served.agent_token) as agent:
        assert agent.get("/approvals").status_code == 303


def test_a_link_to_an_approval_survives_the_login_and_decides_nothing(home, stranger, served):
    approval = ask(home)
    login = stranger.open(f"/approvals/{approval.id}?decision=approve")
    again = stranger.submit(login, "/login", token="mistyped")
    assert (again.status, "not the token" in again.text) == (403, True)
    landed = stranger.submit(again, "/login", token=served.token)
    assert f"/approvals/{approval.id}" in landed.url and "df -h" in landed.text
    assert status_of(home, approval) == "pending"


def test_a_decision_sent_while_logged_out_is_not_replayed_after_the_login(home, stranger, served):
    approval = ask(home)
    login = stranger.client.post(f"/approvals/{approval.id}", data={"decision": "approve"}).next_request
    landed = stranger.submit(stranger.open(login.url), "/login", token=served.token)
    assert landed.url.endswith(approval.id)
    assert status_of(home, approval) == "pending"


@pytest.mark.parametrize(
    "wanted", ["//example.invalid", "https://example.invalid", "/\\x", "/../x", "/a\r\nb"]
)
def test_the_login_leads_only_to_its_own_pages(stranger, served, wanted):
    response = stranger.client.get("/login", params={"token": served.token, "next": wanted})
    assert response.next_request.url == f"{served.url}/"


def test_logging_out_closes_the_pages(person):
    assert person.submit(person.open("/"), "/logout").url.endswith("/login")
    assert person.client.get("/").status_code == 303


def test_an_altered_or_old_cookie_opens_nothing(home, person, stranger):
    [(name, value)] = person.client.cookies.items()
    for cookie, status in ((value, 200), (f"9{value}", 303), ("", 303), ("x.y", 303), ("é", 303)):
        headers = {"Cookie": f"{name}={cookie}".encode()}
        assert stranger.client.get("/", headers=headers).status_code == status
    home.sql("UPDATE sessions SET expires_at = :at", at=now())
    assert person.client.get("/").status_code == 303


def test_a_session_outlives_a_restart_but_not_a_new_token(sqlite_site):
    with serving(sqlite_site) as first, first.client() as client:
        cookies = client.get("/login", params={"token": first.token}).cookies
    for token, status in ((first.token, 200), ("another-token", 303)):
        sqlite_site.env["TAREAS_TOKEN"] = token
        with serving(sqlite_site, port=first.port) as again, again.client() as client:
            client.cookies = cookies
            assert client.get("/").status_code == status


def test_wrong_tokens_are_throttled_without_ending_a_session(sqlite_site):
    with serving(sqlite_site) as served, served.client() as inside, served.client() as outside:
        inside.get("/login", params={"token": served.token})
        answers = [outside.post("/login", data={"token": "mistyped"}) for _ in range(11)]
        assert [answer.status_code for answer in answers] == [403] * 10 + [429]
        assert "Try again in" in answers[-1].text and answers[-1].headers["retry-after"]
        assert inside.get("/").status_code == 200


def test_every_form_needs_its_own_sessions_proof(home, person, stranger, served):
    approval = ask(home)
    [other] = [
        form["proof"]
        for form in stranger.open(f"/login?token={served.token}").forms.values()
        if "reason" in form
    ]
    for path in (*FORMS, "/logout"):
        for proof in ("", other):
            data = {"decision": "approve", "proof": proof}
            assert person.client.post(path.format(id=approval.id), data=data).status_code == 403, path
    assert status_of(home, approval) == "pending"


@pytest.mark.parametrize("source", ["cross-site", "same-site"])
def test_a_form_from_another_origin_is_refused(home, person, source):
    approval = ask(home)
    person.client.headers["Sec-Fetch-Site"] = source
    assert person.decide(approval, "approve").status == 403
    assert status_of(home, approval) == "pending"


def test_pages_are_not_in_the_openapi_schema(served):
    with served.client(served.token) as client:
        assert not client.get("/openapi.json").json()["paths"].keys() & {*PAGES, *FORMS, "/login"}


def test_an_unusable_database_is_named_on_a_page(postgres, tmp_path):
    url = postgres.new_database()
    with Site(tmp_path, url) as site, serving(site) as served, served.client() as client:
        visitor = Visitor(client)
        assert visitor.open(f"/login?token={served.token}").status == 200
        site.sql("DROP TABLE processes, approvals")
        page = visitor.open("/")
        assert (page.status, "refused a statement" in page.text) == (503, True)
        assert "Databasedown" in visitor.open("/health").text


def test_a_form_of_an_earlier_login_is_offered_again_only_to_its_own_pages(home, person, served):
    approval = ask(home)
    page = person.open("/")
    person.submit(page, "/logout")
    person.open(f"/login?token={served.token}")
    typed = {"decision": "deny", "reason": 'Not "12\xa0GB" <yet>'}
    for headers in ({}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}):
        person.client.headers = headers
        assert "Continue" not in person.submit(page, approval.id, **typed).text
    person.client.headers = {"Origin": served.url}
    offer = person.submit(page, approval.id, **typed)
    assert (offer.status, status_of(home, approval)) == (403, "pending")
    person.submit(offer, approval.id)
    assert home.sql("SELECT denial FROM approvals")[0].denial == typed["reason"]


def test_a_forms_address_or_a_form_that_is_too_large_gives_a_page(home, person, stranger):
    task = home.create()
    assert "still logged in" in person.open("/logout").text
    assert stranger.open("/logout").url.endswith("/login")
    assert person.open(f"/tasks/{task.id}/pause").url.endswith(task.id)
    assert person.open("/grants/abc/revoke").url.endswith("/grants")
    assert "takes no form" in person.client.post("/spend").text
    body = b"prompt=" + b"x" * 1024 * 1024
    for content in (body, iter([body])):
        page = Html(person.client.post("/tasks/new", content=content))
        assert (page.status, "1 MiB" in page.text, page.tags[0][0]) == (413, True, "html")


def test_a_page_explains_a_database_that_is_down_from_the_start(tmp_path):
    with (
        Site(tmp_path, f"sqlite:///{tmp_path}/unmounted/tareas.db") as site,
        serving(site) as served,
        served.client() as client,
    ):
        for path in ("/", "/approvals/abc", f"/login?token={served.token}"):
            page = Visitor(client).open(path)
            assert (page.status, "tries again by itself" in page.text) == (503, True)
            assert "unmounted" not in page.source
