from tests.web.pages.visitor import ask


def test_a_follower_is_made_in_the_editor_and_shown_from_both_ends(home, person):
    first = home.create(name="Build")
    typed = {"name": "Announce", "prompt": "Tell them"}
    page = person.submit(person.open("/tasks/new"), "/new", **typed, after="Biuld")
    assert {given["name"] for _, given in page.tags if "aria-invalid" in given} == {"after"}
    assert "Build" in person.submit(page, "/new", after="Build").text
    for path in (f"/tasks/{first.id}", f"/tasks/{first.id}/delete"):
        assert "Announce" in person.open(path).text
    refused = person.submit(person.open(f"/tasks/{first.id}/edit"), "/edit", after="Announce")
    assert (refused.status, "cycle" in refused.text) == (400, True)


def test_the_list_and_the_preview_say_what_starts_a_follower(home, person):
    home.create(name="Build")
    home.create(name="Alarm", schedule="manual", after="Build", after_on="failure")
    home.create(name="Tidy", schedule="daily", timezone="Asia/Tokyo", after="Build")
    listed = person.open("/tasks").text
    assert "Alarm after Build, on failure" in listed
    assert "Tidy daily (Asia/Tokyo), and after Build, on success" in listed
    assert "Runs after Build, on success." in person.open("/tasks/preview?after=Build").text


def test_a_task_with_grants_can_trade_its_schedule_for_a_task_to_follow(home, person):
    home.create(name="Build")
    task = home.create()
    home.scheduler.approve(ask(home, task=task).id, always=True)
    form = person.open(f"/tasks/{task.id}/edit")
    warned = person.submit(form, "/edit", schedule="", after="Build", workdir="/srv")
    assert "Saving ends 1 grant" in warned.text
    person.submit(warned, "/edit")
    saved = home.scheduler.get(task)
    assert (saved.schedule, saved.after, home.scheduler.grants()) == ("manual", "Build", [])


def test_the_editor_says_how_to_follow_a_task_that_was_made_again(home, person):
    first = home.create(name="Build")
    follower = home.create(after="Build")
    home.scheduler.delete(first)
    again = home.create(name="Build")
    form = person.open(f"/tasks/{follower.id}/edit")
    assert "choose that one" in form.text and "Build (gone)" in form.text
    assert again.id in {given["value"] for tag, given in form.tags if tag == "option"}
    person.submit(form, "/edit", after=again.id[:8])
    assert home.scheduler.get(follower).after_id == again.id
