"""What ends a login ends it in every web process."""

from tareas.operations.people import people
from tests.support.web import serving
from tests.web.pages.visitor import Visitor

PUBLIC = {"TAREAS_PUBLIC_URL": "http://tareas.example.org"}


def test_logging_out_a_new_role_a_new_token_and_removal_hold_at_once_on_another_port(sqlite_site):
    sqlite_site.env |= PUBLIC
    token = people.add(sqlite_site.ctx, "Ana", "admin").token
    with (
        serving(sqlite_site) as one,
        serving(sqlite_site) as other,
        one.client() as here,
        other.client() as there,
    ):

        def log_in(token):
            there.cookies = dict(here.get("/login", params={"token": token}).cookies)
            assert there.get("/tasks").status_code == 200

        def answers(token):
            bearer = {"Authorization": f"Bearer {token}"}
            return there.get("/tasks/new").status_code, there.get("/api/people", headers=bearer).status_code

        for each in (one.token, token):
            log_in(each)
            Visitor(here).submit(Visitor(here).open("/tasks"), "/logout")
            assert answers(each) == (303, 200)

        log_in(token)
        people.edit(sqlite_site.ctx, "Ana", {"role": "viewer"})
        assert answers(token) == (403, 403)

        fresh = people.edit(sqlite_site.ctx, "Ana", {}, new_token=True).token
        assert answers(token) == (303, 401)

        log_in(fresh)
        stored = str(sqlite_site.sql("SELECT * FROM people") + sqlite_site.sql("SELECT * FROM sessions"))
        assert not any(secret in stored for secret in (fresh, *there.cookies.values()))
        people.remove(sqlite_site.ctx, "Ana")
        people.add(sqlite_site.ctx, "Ana", "admin")
        assert answers(fresh) == (303, 401)


def test_another_persons_link_changes_the_login_unless_another_site_sent_it(sqlite_site):
    token = people.add(sqlite_site.ctx, "Ana", "viewer").token
    with serving(sqlite_site) as web, web.client() as client:
        client.get("/login", params={"token": web.token})
        assert not client.get("/login", params={"token": web.token}).cookies
        client.get("/login", params={"token": token}, headers={"Sec-Fetch-Site": "cross-sqlite_site"})
        assert "token holder admin" in Visitor(client).open("/tasks").text
        assert "Ana viewer" in Visitor(client).open(f"/login?token={token}").text
        assert len(sqlite_site.sql("SELECT * FROM sessions")) == 1


def test_a_caller_who_cannot_be_checked_is_not_told_where_the_database_is(sqlite_site):
    token = people.add(sqlite_site.ctx, "Ana", "admin").token
    with serving(sqlite_site) as web, web.client(token) as client:
        client.get("/login", params={"token": token})
        sqlite_site.sql("DROP TABLE people")
        for reply in (client.get("/"), client.get("/api/tasks")):
            assert (reply.status_code, "tareas.db" in reply.text) == (503, False)
