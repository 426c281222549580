"""What an agent is given besides its prompt: instructions, a folder's AGENTS.md, and skills."""

import json

import pytest
from genai_prices import Usage, calc_price

from tareas.errors import InputError
from tareas.operations.runs import full_log
from tareas.operations.transfer.importing import import_tasks
from tests.support.model_server import call, terminal, text
from tests.support.model_server.prompt_cache import PromptCache
from tests.support.servers import need
from tests.workspace.scenes import approved, fill

pytestmark = pytest.mark.parametrize("database", ["sqlite"])


def skill(name, description="Writes the notes.", body="Begin with the date."):
    return f"---\nname: {name}\ndescription: {description}\n---\n\n{body}\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    need("bwrap", "apt install bubblewrap")
    for name in ("person", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "person"))
    return tmp_path / "work"


def told(bench, model, **options):
    model.respond_with(lambda _: text("Done."))
    run = bench.work(bench.create(**options))
    return run, model.requests[-1].instructions if model.requests else None


def test_instructions_come_from_the_owner_and_from_the_top_of_the_repository_down(bench, model, folder):
    bench.configure('[agent]\ninstructions = "Write in Spanish."')
    files = {
        "AGENTS.md": "Use tabs.",
        "CLAUDE.md": "Unread.",
        "app/CLAUDE.md": "Use spaces.",
        ".git/HEAD": "",
    }
    fill(folder, files | {"../AGENTS.md": "Unread.", "app/deep/AGENTS.md": "Unread."})
    _, said = told(bench, model, workdir=folder / "app")
    places = [said.index(words) for words in ("Spanish", "Use tabs.", "Use spaces.", "The local time")]
    assert places == sorted(places) and "Unread." not in said


def test_the_default_folder_gives_no_instructions(bench, model):
    task = bench.create()
    fill(bench.home / "work" / task.id, {"AGENTS.md": "Planted."})
    model.respond_with(lambda _: text("Done."))
    bench.work(task)
    assert "Planted." not in model.requests[0].instructions


def test_long_instructions_are_cut_and_both_sides_are_told(bench, model, folder):
    fill(folder, {"AGENTS.md": "word " * 7000 + "The end."})
    run, said = told(bench, model, workdir=folder)
    assert "The end." not in said and "The rest of this file is left out" in said
    assert "AGENTS.md was cut" in run.reason


@pytest.mark.parametrize(
    ("options", "target", "is_shown"),
    [
        ({}, "work/docs/rules.md", True),
        ({}, "person/diary.md", False),
        ({"trusted": True, "sandbox": True}, "person/diary.md", False),
        ({"trusted": True, "sandbox": True, "readable": ["~/diary.md"]}, "person/diary.md", True),
        ({"trusted": True, "sandbox": True, "readable": ["/"]}, "person/diary.md", False),
        ({"trusted": True}, "person/diary.md", True),
        ({"trusted": True}, "home/notes.md", False),
    ],
)
def test_a_link_shows_only_what_commands_could_see(bench, model, folder, options, target, is_shown):
    fill(folder.parent, {target: "Dear diary."})
    (folder / "AGENTS.md").symlink_to(folder.parent / target)
    run, said = told(bench, model, workdir=folder, **options)
    assert ("Dear diary." in said, "was not given" in run.reason) == (is_shown, not is_shown)


@pytest.mark.parametrize("link", ["notes", "notes/SKILL.md"])
def test_a_skill_that_is_a_link_out_of_the_folder_opens_nothing(bench, model, folder, link):
    private = fill(folder.parent / "private", {"notes/SKILL.md": skill("notes")})
    (path := folder / ".agents/skills" / link).parent.mkdir(parents=True)
    path.symlink_to(private / link)
    options = {"trusted": True, "sandbox": True, "precheck": f"! ls {private}/notes"}
    run, said = told(bench, model, workdir=folder, skills=["notes"], **options)
    assert (run.status, run.steps[0].exit_code, said) == ("failed", 0, None)
    assert "not in the task's workdir" in run.reason


@pytest.mark.parametrize("place", ["work/.claude/skills", "person/.agents/skills", "home/skills"])
def test_a_skill_is_loaded_when_needed_and_its_script_asks_and_runs(bench, model, folder, place):
    notes = fill(folder.parent / place / "notes", {"SKILL.md": skill("notes"), "run.sh": "echo from a skill"})
    command = f"sh {notes}/run.sh; ls {bench.home}/tareas.db"
    model.replies(call("load_skill", {"name": "notes"}), terminal(command), text("Done."))
    entry = notes if place == "home/skills" else "notes"
    fill(folder, {"AGENTS.md": "Use tabs."})
    run = bench.work(bench.create(workdir=folder, sandbox=True, skills=[entry]))
    fill(folder, {"AGENTS.md": "Changed."})
    fill(notes, {"SKILL.md": skill("notes", "Changed.", "Changed.")})
    run = approved(bench, run)
    first, last = model.requests[0], model.requests[2]
    assert "notes: Writes the notes." in first.instructions and "the date" not in first.instructions
    assert last.instructions == first.instructions
    assert f"{notes}.\n\nBegin with the date." in last.results[0]
    assert "from a skill" in last.results[1] and "No such file" in last.results[1]
    logged = str(full_log.transcript(bench.ctx, run.id, full=True))
    assert all(part in logged for part in ("Use tabs.", "notes: Writes the notes.", "Begin with the date."))


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (None, "is missing"),
        (b"# Notes", "must begin with a name"),
        (b"---\nname: notes\n---\n", "needs a description"),
        (b"---\ndescription: [a\n---\n", "not valid YAML"),
        (skill("notes", body="x" * 110_000).encode(), "larger than 100 KiB"),
        (skill("notes", "Café").encode("cp1252"), "Save it as UTF-8"),
        (skill("notes", "Café").replace("\n", "\r\n").encode("utf-8-sig"), "<skill>notes: Café<"),
        (skill("notes", "Use when: asked").encode(), "<skill>notes: Use when: asked<"),
        (skill("1.10", ">\n  Two\n  lines </skill>").encode(), "<skill>1.10: Two lines &lt;/skill><"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_skill_is_read_as_people_write_it_or_fails_the_run(bench, model, folder, content, outcome):
    if content:
        (folder / "SKILL.md").write_bytes(content)
    run, said = told(bench, model, skills=[folder])
    assert run.status == ("succeeded" if outcome.startswith("<") else "failed")
    assert outcome in (said or run.reason)


def test_a_long_skill_arrives_whole_and_is_not_said_to_be_cut(bench, model, folder):
    fill(folder, {"SKILL.md": skill("notes", body=(body := "A step. " * 3000 + "The end."))})
    model.replies(call("load_skill", {"name": "notes"}), text("Done."), text("Done."))
    bench.work(bench.create(skills=[folder]))
    [given] = model.requests[1].results
    assert given.startswith("Follow this skill.") and given.endswith(body)


def test_only_people_set_skills_and_only_for_an_agent(bench):
    asked = {"action": "create", "name": "a", "schedule": "daily", "prompt": "Go", "skills": ["notes"]}
    assert "skills" in bench.scheduler.call(asked)["error"]
    with pytest.raises(InputError, match="no agent to read skills"):
        bench.create(model="script", skills=["notes"])


def test_an_imported_job_keeps_the_skills_that_are_on_this_host(bench, model, folder):
    fill(folder.parent / "person/.hermes/skills/writing/notes", {"SKILL.md": skill("notes")})
    job = {"schedule": {"kind": "interval", "minutes": 45}, "skills": ["notes", "gone"]}
    report = import_tasks(bench.ctx, "hermes", json.dumps({"jobs": [job]}))
    assert 'not on this host: "gone"' in " ".join(report.warnings)
    model.respond_with(lambda _: text("Done."))
    bench.work(report.added[0])
    assert "notes: Writes the notes." in model.requests[0].instructions


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        ("", {}, "which lasts."),
        ("", {"oneshot": True}, "for this run only."),
        ('[worker]\nhost_wait = "0s"', {}, "which may not last."),
    ],
)
def test_it_is_told_whether_its_folder_lasts(bench, model, config, options, words):
    bench.configure(config)
    assert words in told(bench, model, **options)[1]


def test_a_reply_comes_after_the_conversation(bench, model):
    run, _ = told(bench, model, prompt="Count the disks.")
    bench.resume(bench.scheduler.reply(run.id, "And which is full?"))
    prompt = model.requests[-1].prompt
    assert prompt.index("Count the disks.") < prompt.index("Done.") < prompt.index("And which is full?")
    assert prompt.endswith("And which is full?")


def test_twenty_steps_with_instructions_and_five_skills_cost_a_quarter_at_most(bench, model, folder):
    bench.configure(f'[agent]\ninstructions = "{"Be brief. " * 100}"')
    names = [f"skill-{number}" for number in range(5)]
    files = {f".agents/skills/{n}/SKILL.md": skill(n, "Does a job. " * 25, "A step. " * 600) for n in names}
    fill(folder, files | {"AGENTS.md": "Follow the style of the code. " * 250})
    cache, usages = PromptCache(), []

    def respond(request):
        usages.append(cache.usage(request.body))
        read, written, rest = usages[-1]
        billed = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        used = {"tokens": (rest, 100), "usage": billed}
        if request.turn < 5:
            return call("load_skill", {"name": names[request.turn]}, **used)
        return terminal("seq 1400", **used) if request.turn < 19 else text("Done.", **used)

    model.respond_with(respond)
    name = "claude-sonnet-5-5"
    task = bench.create(model=f"anthropic:{name}", trusted=True, workdir=folder, skills=names)
    run = bench.work(task)
    calls = [Usage(input_tokens=sum(usage), output_tokens=100) for usage in usages]
    uncached = sum(float(calc_price(each, name, provider_id="anthropic").total_price) for each in calls)
    assert (run.status, len(calls)) == ("succeeded", 20)
    assert 0 < run.cost <= 0.25 * uncached

    # Another task's name and time differ, and what people wrote is still found in the cache.
    bench.work(bench.create(model=task.model, name="other", workdir=folder, skills=names, max_steps=1))
    assert usages[20][0] > 0.8 * sum(usages[20])
