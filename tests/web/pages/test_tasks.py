import re
from datetime import timedelta

import pytest

from tareas.operations.config import sync
from tareas.operations.tasks import forecast
from tareas.task.definition import Definition
from tests.support.site import now
from tests.support.web import serving
from tests.web.pages.visitor import Visitor, ask, end

BASICS = {"name": "Brief", "schedule": "weekdays at 9am", "prompt": "One\r\nTwo"}


def edit(person, task, **typed):
    return person.submit(person.open(f"/tasks/{task.id}/edit"), "/edit", **typed)


def test_the_form_has_a_field_for_everything_a_task_can_be_given(person):
    names = {given.get("name") for _, given in person.open("/tasks/new").tags}
    assert names >= Definition.model_fields.keys()


def test_creating_stores_what_was_typed_once_however_often_it_is_sent(home, person):
    form = person.open("/tasks/new")
    for _ in range(2):
        page = person.submit(form, "/new", **BASICS, max_steps="7", env="A, B", timezone="Asia/Tokyo")
    [task] = home.scheduler.list()
    assert page.url.endswith(task.id)
    assert (task.cron, task.prompt, task.timezone) == ("0 9 * * 1-5", "One\nTwo", "Asia/Tokyo")
    assert (task.max_steps, task.env, task.trusted, task.source) == (7, ("A", "B"), False, "person")


def test_a_deleted_task_is_found_under_removed_and_brought_back(home, person):
    task = home.create(name="<b>Brief")
    listed = person.submit(person.open(f"/tasks/{task.id}/delete"), "/delete")
    [address] = [link for link in listed.links() if link.endswith("state=removed")]
    assert "No removed task matches" in person.open(f"{address}&q=other").text
    assert "<b>Brief" in (removed := person.open(address)).text
    assert person.submit(removed, "/undelete").url.endswith(task.id)
    assert home.scheduler.list() == [task]


def test_every_mistake_is_named_at_its_field_and_nothing_typed_is_lost(home, person):
    wrong = {
        "timeout": "soon",
        "max_tokens": "500.000",
        "schedule": "now and then",
        "notify": "nobody",
        "name": "",
    }
    page = person.submit(person.open("/tasks/new"), "/new", **BASICS | wrong, trusted="true")
    marked = {given["name"] for _, given in page.tags if "aria-invalid" in given}
    assert (page.status, marked, home.scheduler.list()) == (400, set(wrong), [])
    assert "Write 500000 or 500" in page.text and "not a length of time" in page.text
    person.submit(page, "/new", name="Brief", schedule="daily", timeout=" 5m ", max_tokens="", notify="")
    [task] = home.scheduler.list()
    assert (task.name, task.prompt, task.trusted, task.timeout) == ("Brief", "One\nTwo", True, "5m")


@pytest.mark.parametrize(
    ("wrong", "fields"),
    [
        ({"starts": "2091-01-01", "ends": "2090-01-01", "schedule": "soonish"}, {"ends", "schedule"}),
        ({"ends": "2020-01-01"}, {"ends"}),
        ({"schedule": "in 2h", "starts": "2091-01-01"}, {"starts"}),
        ({"only_if_changed": "true"}, {"only_if_changed"}),
    ],
)
def test_a_mistake_between_two_fields_comes_with_the_others(person, wrong, fields):
    page = person.submit(person.open("/tasks/new"), "/new", **BASICS | wrong, max_steps="many")
    assert {given["id"] for _, given in page.tags if "aria-invalid" in given} == fields | {"max_steps"}


def test_an_edit_of_the_calendar_alone_is_judged_at_its_field(home, person):
    page = edit(person, home.create(ends="2090-01-01"), starts="2091-01-01", max_steps="many")
    assert {given["id"] for _, given in page.tags if "aria-invalid" in given} == {"ends", "max_steps"}


def test_a_tasks_page_says_what_running_it_does_and_that_it_has_ended(home, person):
    def page_of(**options):
        return person.open(f"/tasks/{home.create(**options).id}")

    assert "the schedule stays as it is" in page_of(schedule="in 2h").text
    once = page_of(schedule="manual", oneshot=True)
    assert "then removes itself" in once.text and "the schedule stays" not in once.text
    assert once.text.count("No beat") == 1 and "<code>tareas up</code>" in once.source
    over = home.scheduler.edit(home.create(name="over"), ends="2020-01-01")
    assert "over ended No next run" in person.open(f"/tasks/{over.id}").text
    assert re.search(
        r"Soon active once Next run: .{5,30} UTC Run now", page_of(name="Soon", schedule="in 2h").text
    )


def test_the_preview_is_what_gets_stored(home, person):
    form = person.open("/tasks/new")
    [fields] = [fields for address, fields in form.forms.items() if address.endswith("/new")]
    typed = BASICS | {"schedule": "0 9 1 1 *", "jitter": "3h", "oneshot": "true"}
    shown = person.client.post("/tasks/preview", data=fields | typed).text
    assert (home.scheduler.list(), home.sql("SELECT * FROM audit_events")) == ([], [])
    person.submit(form, "/new", **typed)
    [task] = home.scheduler.list()
    assert re.findall('datetime="(.*?)"', shown) == [task.next_run_at.isoformat()]
    assert "Runs once" in shown
    assert "Counted from when you save" in person.open("/tasks/preview?schedule=in+2h").text


def test_the_preview_explains_a_schedule_or_its_fault(person):
    good = person.open("/tasks/preview?schedule=daily+at+9am&timezone=Asia/Tokyo").text
    assert "0 9 * * *" in good and good.count("09:00") == 4 and "Asia/Tokyo" in good
    assert "Europe/Madrid" in person.open("/tasks/preview?schedule=daily&timezone=Europe/Madird").text


def test_the_preview_of_an_untouched_one_shot_keeps_its_time(home, person):
    task = home.create(schedule="in 2h")
    home.sql("UPDATE scheduled_tasks SET next_run_at = :at", at=now().replace(2099, 1, 5, 4, 7))
    assert "5 Jan 2099 04:07" in person.open(f"/tasks/{task.id}/edit").text


def test_renaming_leaves_every_other_field_and_the_grants_alone(home, person):
    options = {"notify": [], "overlap": "queue", "sandbox": True, "verify": "a\nb", "max_daily_cost": 0.5}
    task = home.create("\nOdd\r\nlines\nand \u202e marks\x1b ", **options)
    home.scheduler.approve(ask(home, task=task).id, always=True)
    assert "and \\u202e marks\\x1b" in person.open(f"/tasks/{task.id}/edit").text
    edit(person, task, name="Renamed")
    assert home.scheduler.get(task.id).written() == task.written() | {"name": "Renamed"}
    assert len(home.scheduler.grants()) == 1


def test_an_emptied_field_goes_back_to_its_default(home, person):
    task = home.create(schedule="in 2h", trusted=True, max_steps=3)
    edit(person, task, schedule="daily", max_steps="", trusted="", oneshot="")
    saved = home.scheduler.get(task.id)
    assert (saved.max_steps, saved.trusted, saved.oneshot) == (25, False, False)


@pytest.mark.parametrize(
    ("made", "typed", "once"),
    [
        ({"schedule": "in 2h"}, {}, False),
        ({"schedule": "in 2h"}, {"oneshot": "true"}, True),
        ({"schedule": "weekly", "oneshot": True}, {}, True),
    ],
)
def test_run_once_outlives_a_schedule_only_if_a_person_ticked_it(home, person, made, typed, once):
    task = home.create(**made)
    edit(person, task, schedule="daily", **typed)
    assert (home.scheduler.get(task.id).oneshot, home.scheduler.get(task.id).cron) == (once, "0 0 * * *")


def test_only_what_the_person_changed_is_saved_and_only_once(home, person):
    task = home.create("Mine", trusted=True)
    form = person.open(f"/tasks/{task.id}/edit")
    home.scheduler.edit(task, trusted=False, prompt="Theirs")
    assert [person.submit(form, "/edit", name="Renamed", env="B,A").status for _ in range(2)] == [200, 200]
    saved = home.scheduler.get(task.id)
    assert (saved.name, saved.prompt, saved.trusted, saved.env) == ("Renamed", "Theirs", False, ("A", "B"))

    form = person.open(f"/tasks/{task.id}/edit")
    person.submit(form, "/edit", trusted="true")
    home.scheduler.edit(task, trusted=False)
    person.submit(form, "/edit", trusted="true")
    assert not home.scheduler.get(task.id).trusted


@pytest.mark.parametrize(
    ("typed", "saved"), [({"trusted": "true"}, ("The agent's", True)), ({"prompt": "New"}, ("New", False))]
)
def test_an_edit_does_not_replace_or_trust_another_unseen(home, person, typed, saved):
    task = home.create("Mine")
    form = person.open(f"/tasks/{task.id}/edit")
    home.scheduler.call({"action": "edit", "id": task.id, "prompt": "The agent's"})
    warned = person.submit(form, "/edit", **typed)
    stored = home.scheduler.get(task.id)
    assert (warned.status, stored.prompt, stored.trusted) == (409, "The agent's", False)
    assert "The agent's" in warned.text
    person.submit(warned, "/edit")
    stored = home.scheduler.get(task.id)
    assert (stored.prompt, stored.trusted) == saved


def test_grants_are_named_before_an_edit_ends_them(home, person):
    task = home.create()
    home.scheduler.approve(ask(home, "du -sh /srv", task=task).id, always=True)
    warned = edit(person, task, prompt="Other", workdir="/")
    assert "Saving ends 1 grant" in warned.text and "du -sh /srv" in warned.text
    assert (len(home.scheduler.grants()), home.scheduler.get(task.id).prompt) == (1, task.prompt)
    person.submit(warned, "/edit")
    assert (home.scheduler.grants(), home.scheduler.get(task.id).prompt) == ([], "Other")


def test_the_draft_of_a_task_that_has_gone_can_be_created_without_its_trust(home, person):
    task = home.create(trusted=True, max_steps=3)
    form = person.open(f"/tasks/{task.id}/edit")
    home.scheduler.delete(task)
    person.submit(person.submit(form, "/edit", prompt="Long work"), "/new")
    [made] = home.scheduler.list()
    assert (made.prompt, made.max_steps, made.trusted) == ("Long work", 3, False)


def test_pause_resume_run_cancel_and_delete(home, person):
    task = home.create()
    page = person.submit(person.open(f"/tasks/{task.id}"), "/pause")
    assert home.scheduler.get(task.id).status == "paused"
    page = person.submit(page, "/resume")
    assert home.scheduler.get(task.id).status == "active"
    person.submit(page, "/run")
    run_page = person.submit(page, "/run")
    assert "Cancelled by token holder (web)" in person.submit(run_page, "/cancel").text
    assert [run.status for run in home.scheduler.runs()] == ["cancelled"]
    question = person.open(f"/tasks/{task.id}/delete")
    assert len(home.scheduler.list()) == 1
    assert "No tasks yet" in person.submit(question, "/delete").text
    assert "Removed" in person.open(run_page.url).text


def test_a_task_from_the_config_file_says_where_to_change_it(sqlite_site):
    sqlite_site.configure('[[scheduler.tasks]]\nname = "Filed"\nschedule = "daily"\nprompt = "Hello"')
    sync.sync(sqlite_site.ctx)
    [task] = sqlite_site.scheduler.list()
    with serving(sqlite_site) as served, served.client() as client:
        person = Visitor(client)
        page = person.open(f"/login?token={served.token}&next=/tasks/{task.id}")
        assert "Edit or remove it there" in page.text
        assert not [link for link in page.links() if link.endswith(("/edit", "/delete"))]
        for shown in (page, person.open(f"/tasks/{task.id}/edit"), person.open(f"/tasks/{task.id}/delete")):
            assert str(sqlite_site.config_path) in shown.text
            assert not [address for address in shown.forms if address.endswith(("/edit", "/delete"))]


def test_the_list_is_searched_and_paged(home, person):
    for number in range(32):
        home.create(name=f"backup <{number}>")
    home.create(name="brief")
    first = person.open("/tasks?q=BACKUP")
    [following] = [link for link in first.links() if "cursor=" in link]
    page = person.open(following)
    second = page.text
    assert "2 of 32 tasks" in second and "Previous" not in first.text
    assert [given["href"] for _, given in page.tags if given.get("rel") == "prev"] == ["./tasks?q=BACKUP"]
    assert "<29>" in first.text and "<30>" not in first.text
    assert "<31>" in second and "brief" not in second
    assert "No task matches" in person.open("/tasks?q=%25").text


def test_the_list_shows_the_next_run_and_the_latest_outcomes(home, person):
    task = home.create(schedule="0 0 * * *")
    end(home, task, output="fine")
    end(home, task, "failed", reason="broke")
    page = person.open("/tasks")
    assert "Tomorrow 00:00" in page.text and "1 failure in a row. The last: broke" in page.text
    assert "All 1 Needs attention 1 Failing 1 Blocked 0 Overdue 0 Paused 0" in page.text
    assert "No task is paused" in person.open("/tasks?state=paused").text
    assert "oldest first: succeeded, failed" in page.source


def test_the_timeline_covers_a_whole_day_of_a_frequent_task(site):
    for schedule in ("* * * * *", "* 9-10 * * *", "in 190m", "in 2d"):
        site.create(name=schedule, schedule=schedule)
    site.scheduler.pause(site.create(name="paused", schedule="hourly").id)
    view = forecast.timeline(site.ctx, limit=9, cell=timedelta(hours=1), cells=24)
    cells = {lane.task.name: lane.cells for lane in view.lanes}
    assert len(cells.pop("* 9-10 * * *")) in (2, 3)
    assert (cells, view.more) == ({"* * * * *": list(range(24)), "in 190m": [3]}, False)
    assert forecast.timeline(site.ctx, limit=2, cell=timedelta(hours=1), cells=24).more
