from datetime import timedelta

from tareas.operations import forecast, sync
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


def test_a_mistake_is_named_and_nothing_typed_is_lost(home, person):
    page = person.submit(person.open("/tasks/new"), "/new", **BASICS, timeout="soon", trusted="true")
    assert (page.status, "timeout:" in page.text, home.scheduler.list()) == (400, True, [])
    person.submit(page, "/new", timeout="5m")
    [task] = home.scheduler.list()
    assert (task.name, task.prompt, task.trusted, task.timeout) == ("Brief", "One\nTwo", True, "5m")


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
    edit(person, task, schedule="daily", max_steps="", trusted="")
    saved = home.scheduler.get(task.id)
    assert (saved.max_steps, saved.trusted, saved.oneshot) == (25, False, False)


def test_an_edit_does_not_silently_replace_another(home, person):
    task = home.create("Mine")
    form = person.open(f"/tasks/{task.id}/edit")
    home.scheduler.call({"action": "edit", "id": task.id, "prompt": "The agent's"})
    warned = person.submit(form, "/edit", trusted="true")
    assert (warned.status, home.scheduler.get(task.id).trusted) == (409, False)
    person.submit(warned, "/edit")
    saved = home.scheduler.get(task.id)
    assert (saved.prompt, saved.trusted) == ("Mine", True)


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
        assert "tareas sync" in edit(person, task, name="Other").text


def test_the_list_is_searched_and_paged(home, person):
    for number in range(32):
        home.create(name=f"backup <{number}>")
    home.create(name="brief")
    first = person.open("/tasks?q=BACKUP")
    [following] = [link for link in first.links() if "cursor=" in link]
    second = person.open(following).text
    assert "<29>" in first.text and "<30>" not in first.text
    assert "<31>" in second and "brief" not in second
    assert "No task matches" in person.open("/tasks?q=%25").text


def test_the_list_shows_the_next_run_and_the_latest_outcomes(home, person):
    task = home.create(schedule="0 0 * * *")
    end(home, task, output="fine")
    end(home, task, "failed", reason="broke")
    page = person.open("/tasks")
    assert "Tomorrow 00:00" in page.text and "failing" in page.text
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
