import shlex
import tomllib
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tareas.task.definition import define
from tareas.web.pages.recipes import RECIPES
from tests.support.servers import need
from tests.support.web import serving
from tests.web.pages.visitor import Visitor

EXAMPLES = Path(__file__).parents[3] / "examples"
# The answers that each example was written with.
ANSWERS = {
    "reminder": {"prompt": "Send the invoices.", "schedule": "last friday of the month at 4pm"},
    "report": {"readable": "~/todo.txt"},
    "page": {"url": "news.example.com/releases"},
    "logs": {"workdir": "~/app/logs", "repository": "~/app/"},
    "repository": {"workdir": "~/app"},
}


def send(person, recipe, **answers):
    return person.submit(person.open(f"/recipes/{recipe}"), f"/{recipe}", **answers)


def preview(person, recipe, **answers):
    [fields] = [form for at, form in person.open(f"/recipes/{recipe}").forms.items() if at.endswith(recipe)]
    return person.client.post(f"/recipes/{recipe}?preview=1", data=fields | answers).text


def marked(page):
    return {given["name"] for _, given in page.tags if "aria-invalid" in given}


@pytest.fixture
def phone(served, new_tab):
    tab = new_tab(base_url=served.url, viewport={"width": 375, "height": 667}, timezone_id="Europe/Madrid")
    tab.goto(f"/login?token={served.token}&next=/recipes")
    return tab


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_makes_its_example_once_and_only_with_its_answers(home, person, recipe):
    refused = send(person, recipe)
    assert (refused.status, marked(refused), home.scheduler.list()) == (
        400,
        ANSWERS[recipe].keys() - {"repository"},
        [],
    )
    for _ in range(2):
        person.submit(refused, f"/{recipe}", **ANSWERS[recipe])
    [example] = tomllib.loads((EXAMPLES / f"{RECIPES[recipe].example}.toml").read_text())["scheduler"][
        "tasks"
    ]
    if recipe == "page":
        example["hosts"].append("www.news.example.com")
    [task] = home.scheduler.list()
    assert task.written() == define(example | {"timezone": task.timezone}).written()
    assert task.sandbox or (task.model, task.trusted) == ("script", False)


def test_an_address_stays_one_word_of_the_precheck(home, person):
    url = "http://127.0.0.1:8080/a?b='c';d=$(e)&f[]=`g`"
    send(person, "page", url=url, wanted="Prices")
    [task] = home.scheduler.list()
    assert (shlex.split(task.precheck)[-1], task.hosts) == (url, ("127.0.0.1:8080",))
    assert url in task.prompt and task.prompt.endswith("Prices") and "example.com" not in str(task.written())


@pytest.mark.parametrize(
    "url",
    [
        "file:///tmp/page",
        "https://me:pw@example.com",
        "*.example.com",
        "a.example.com,b.test",
        "a b",
        "http://[",
    ],
)
def test_what_is_no_page_is_refused_at_its_field(home, person, url):
    page = send(person, "page", url=url, schedule="soonish")
    assert (marked(page), home.scheduler.list()) == ({"url", "schedule"}, [])


def test_logs_without_a_repository_show_nothing_else(home, person):
    assert marked(send(person, "logs", workdir="/srv/logs", repository="app")) == {"repository"}
    send(person, "logs", workdir="/srv/logs")
    assert [(task.workdir, task.readable) for task in home.scheduler.list()] == [("/srv/logs", ())]


def test_a_report_warns_of_a_path_that_is_not_there(person, tmp_path):
    assert "cannot read it" in preview(person, "report", readable=f"{tmp_path}/notes")
    assert "cannot read it" not in preview(person, "report", readable=str(tmp_path))


def test_the_recipes_that_need_bubblewrap_warn_of_a_host_without_it(sqlite_site, tmp_path, monkeypatch):
    need("bwrap", "apt install bubblewrap")
    with serving(sqlite_site) as served, served.client() as client:
        client.get("/login", params={"token": served.token})

        def warned():
            return [
                name for name in RECIPES if "bubblewrap" in preview(Visitor(client), name, **ANSWERS[name])
            ]

        assert warned() == []
        monkeypatch.setenv("PATH", str(tmp_path))
        assert warned() == ["report", "page", "logs", "repository"]


def test_a_reminder_is_only_words(home, person):
    for message in ("$ 50 for the plumber", " $ 50 for the plumber", "Pay the plumber:\r\n$ 50"):
        assert marked(send(person, "reminder", prompt=message, schedule="in 2h")) == {"prompt"}
    assert home.scheduler.list() == []
    assert "notice" not in preview(person, "reminder", prompt="find the keys", schedule="in 2h")


def test_the_options_of_an_expert_are_stored_and_stay_folded(sqlite_site, tmp_path):
    sqlite_site.configure('[secrets.GITHUB_TOKEN]\nhosts = ["api.github.com"]')
    typed = {
        "name": "Triage",
        "schedule": "daily",
        "prompt": "Label the issues",
        "model": "anthropic:claude-sonnet-5-5",
        "effort": "low",
        "writes": "review",
        "max_disk": "5GB",
        "hosts": "api.github.com",
        "secrets": "GITHUB_TOKEN",
        "requests": "GET api.github.com/user\r\nQUERY api.github.com/graphql",
        "tools": "edit, search",
        "skills": str(tmp_path),
    }
    with serving(sqlite_site) as served, served.client() as client:
        person = Visitor(client)
        form = person.open(f"/login?token={served.token}&next=/tasks/new")
        refused = person.submit(form, "/new", **typed | {"secrets": "GITHUB", "model": "script"})
        assert {given["id"] for _, given in refused.tags if "aria-invalid" in given} >= {
            "secrets",
            "effort",
            "skills",
            "tools",
        }
        person.submit(form, "/new", **typed)
        [task] = sqlite_site.scheduler.list()
        assert (task.effort, task.writes, task.sandbox, task.tools) == (
            "low",
            "review",
            True,
            ("edit", "search"),
        )
        assert (task.secrets, len(task.requests), task.skills) == (("GITHUB_TOKEN",), 2, (str(tmp_path),))
        form = person.open(f"/tasks/{task.id}/edit")
        assert "Permissions sandbox, writes, hosts, secrets, requests" in form.text
        assert not [tag for tag, given in form.tags if "open" in given]
        person.submit(form, "/edit", effort="")
        assert sqlite_site.scheduler.get(task).written() | {"effort": "low"} == task.written()
        assert sqlite_site.scheduler.get(task).effort is None


def test_a_corrected_field_loses_its_error_and_a_warning_comes_before_saving(home, phone):
    phone.get_by_role("link", name="Read logs").click()
    phone.fill("#workdir", "logs")
    phone.fill("#schedule", "soonish")
    phone.get_by_role("button", name="Create task").click()
    expect(phone.locator("[aria-invalid]")).to_have_count(2)
    phone.fill("#schedule", "daily at 8am")
    expect(phone.locator("#schedule-fault")).to_be_hidden()
    expect(phone.locator("#failure a:visible")).to_have_text(["Folder of the logs"])
    expect(phone.locator("[aria-invalid]")).to_have_id("workdir")

    # Enter follows the last keystroke at once, before any preview.
    phone.eval_on_selector(
        "#workdir",
        """field => {
            field.value = "/no/such/folder";
            field.dispatchEvent(new Event("input", {bubbles: true}));
            field.form.querySelector(".primary").click();
        }""",
    )
    expect(phone.locator("#warnings")).to_contain_text("There is no folder")
    expect(phone.locator("#failure")).to_be_hidden()
    assert home.scheduler.list() == []
    phone.get_by_role("button", name="Create task anyway").click()
    expect(phone.locator("#state")).to_contain_text("08:00 CE")


def test_answers_survive_a_trial_and_are_carried_into_the_whole_form(home, phone):
    first = home.create(name="Build")
    phone.get_by_role("link", name="Watch a page").click()
    phone.fill("#url", "http://127.0.0.1:9/news")
    phone.get_by_role("button", name="Try").click()
    phone.get_by_role("link", name="Back to the editor").click()
    expect(phone.locator("#url")).to_have_value("http://127.0.0.1:9/news")
    phone.get_by_role("button", name="Show all options").click()
    expect(phone.locator("#hosts")).to_have_value("127.0.0.1:9")
    phone.reload()
    expect(phone.locator("#hosts")).to_have_value("127.0.0.1:9")

    phone.get_by_text("Timing", exact=True).click()
    phone.select_option("#after", label="Build")
    phone.fill("#starts", "2090-01-01T09:30")
    phone.fill("#starts + .picker", "2090-02-03")
    for day in ("2090-12-24", "2090-12-25"):
        phone.fill("#skip_dates + .picker", day)
        phone.focus("#skip_dates")
    phone.select_option("#writes", "none")
    phone.get_by_text("Limits", exact=True).click()
    phone.fill("#max_disk", "1GB")
    phone.get_by_role("button", name="Create task").click()
    expect(phone.locator("#state")).to_contain_text("2090")
    task = home.scheduler.get("Page watcher")
    assert (task.after_id, task.starts) == (first.id, "2090-02-03T09:30")
    assert (task.skip_dates, task.writes, task.max_disk) == (("2090-12-24", "2090-12-25"), "none", "1GB")
    assert (task.trusted, task.sandbox, task.timezone) == (True, True, "Europe/Madrid")


def test_try_says_that_only_channels_are_spared(home, person):
    for path in ("/recipes/repository", "/tasks/new", f"/tasks/{home.create().id}"):
        said = person.open(path).text.lower()
        assert "no channel is told" in said and "nothing is sent" not in said
