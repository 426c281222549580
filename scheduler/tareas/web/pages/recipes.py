"""The recipes that a new task can start from. Each is a shipped example, and the few questions to ask."""

import shlex
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from urllib.parse import urlsplit

from tareas.errors import NotFoundError
from tareas.task import hosts
from tareas.task.definition import define
from tareas.text import quoted
from tareas.web.pages.task_form import Draft, filled

Texts = dict[str, str]
_EXAMPLE_PAGE = "https://news.example.com/releases"
_EXAMPLE_REPOSITORY = "~/app"
_LONGEST_ADDRESS = 2000


@dataclass(frozen=True)
class Question:
    # A field of the task, or a name that the recipe's `apply` reads.
    name: str
    label: str
    hint: str = ""
    # Whether the example's own value suits most people. If not, it is only shown as a placeholder.
    prefilled: bool = False
    required: bool = True
    placeholder: str = ""


@dataclass(frozen=True)
class Recipe:
    example: str
    title: str
    purpose: str
    # What the task can do and when it asks.
    terms: str
    questions: tuple[Question, ...]
    # From the fields' texts and the answers, the texts to change and the faults by question.
    apply: Callable[[Texts, Mapping[str, str]], tuple[Texts, Texts]] = lambda texts, answers: ({}, {})
    suggests_schedule: bool = True

    @cached_property
    def texts(self) -> Texts:
        source = files("tareas").joinpath(f"examples/{self.example}.toml").read_text("utf-8")
        [task] = tomllib.loads(source)["scheduler"]["tasks"]
        return filled(define(task))

    def first_answers(self) -> Texts:
        names = ("name", *(each.name for each in self.questions if each.prefilled))
        schedule = self.texts["schedule"] if self.suggests_schedule else ""
        return {name: self.texts[name] for name in names} | {"schedule": schedule}

    def draft(self, answers: Mapping[str, str]) -> tuple[Draft, Texts]:
        """The whole task, and what is wrong with the answers themselves."""
        asked = ("name", "schedule", *(each.name for each in self.questions))
        texts = self.texts | {name: answers.get(name, "") for name in asked}
        texts["model"] = texts["model"] or answers.get("model", "")
        changes, faults = self.apply(texts, answers)
        unanswered = [each.name for each in self.questions if each.required and not texts[each.name].strip()]
        return Draft.sent(texts | changes), faults | dict.fromkeys(unanswered, "fill this in.")


def _only_words(texts: Texts, answers: Mapping[str, str]) -> tuple[Texts, Texts]:
    fault = 'a line that starts with "$ " would be run as a command. Leave out the space, as in "$50".'
    return {}, {"prompt": fault} if "\n$ " in f"\n{texts['prompt'].lstrip()}" else {}


def _watch(texts: Texts, answers: Mapping[str, str]) -> tuple[Texts, Texts]:
    url = answers.get("url", "").strip()
    url = url if "://" in url else f"https://{url}"
    try:
        site = _hosts_of(url)
    except ValueError:
        # The address is not repeated, since it may hold a password.
        return {}, {"url": f"expected an address such as {_EXAMPLE_PAGE}, with no space, user or password."}
    prompt = texts["prompt"].replace(_EXAMPLE_PAGE, url)
    wanted = answers.get("wanted", "").strip()
    return {
        "hosts": ", ".join(site),
        "precheck": texts["precheck"].replace(_EXAMPLE_PAGE, shlex.quote(url)),
        "prompt": f"{prompt}\nOnly this matters to me: {wanted}" if wanted else prompt,
    }, {}


def _hosts_of(url: str) -> list[str]:
    """The page's host, with and without "www.", since one often redirects to the other."""
    parts = urlsplit(url)
    is_one_word = url.isprintable() and " " not in url and len(url) <= _LONGEST_ADDRESS
    if parts.scheme not in ("http", "https") or "*" in parts.netloc or not is_one_word:
        raise ValueError
    entry = hosts.entry(parts.netloc)
    if hosts.address_in(parts.hostname or "") or "." not in entry:
        return [entry]
    return [entry, entry.removeprefix("www.") if entry.startswith("www.") else f"www.{entry}"]


def _with_history(texts: Texts, answers: Mapping[str, str]) -> tuple[Texts, Texts]:
    folder = answers.get("repository", "").strip()
    if not (folder.startswith(("/", "~")) and folder.isprintable()):
        fault = f"expected an absolute path, got {quoted(folder)}."
        return {"readable": ""}, {"repository": fault} if folder else {}
    folder = folder.rstrip("/").removesuffix("/.git")
    return {"readable": texts["readable"].replace(_EXAMPLE_REPOSITORY, folder)}, {}


RECIPES = {
    "reminder": Recipe(
        "reminder",
        "A reminder",
        "Sends you a message at the time that you choose.",
        "It needs no model and costs nothing.",
        (Question("prompt", "Message"),),
        _only_words,
        suggests_schedule=False,
    ),
    "report": Recipe(
        "morning-brief",
        "A report",
        "Reads files of yours and writes you a brief.",
        "Its commands run in a sandbox that has no network and shows no other file of yours. The first one "
        "asks: answer Read-only, and it need not ask again. A run that is over four hours late is skipped.",
        (
            Question("readable", "Files or folders to read", "Whole paths, one on each line."),
            Question("prompt", "What to write", prefilled=True),
        ),
    ),
    "page": Recipe(
        "page-watcher",
        "Watch a page",
        "Tells you what is new on a web page or feed.",
        "It never asks, and costs nothing while the page stays the same. Its commands run in a sandbox that "
        "hides your files and reaches only that site.",
        (
            Question("url", "Address of the page", placeholder=_EXAMPLE_PAGE),
            Question("wanted", "What matters to you", required=False, placeholder="Security fixes"),
        ),
        _watch,
    ),
    "logs": Recipe(
        "log-triage",
        "Read logs",
        "Finds the errors in a folder of logs.",
        "Its commands run in a sandbox that has no network and shows no other file of yours. The first one "
        "asks: answer Read-only, and it can change nothing and need not ask again.",
        (
            Question("workdir", "Folder of the logs"),
            Question(
                "repository",
                "Folder of the code’s repository",
                "Lets it read the commits, to find the one that caused an error.",
                required=False,
                placeholder=_EXAMPLE_REPOSITORY,
            ),
            Question("prompt", "What to look for", prefilled=True),
        ),
        _with_history,
    ),
    "repository": Recipe(
        "nightly-fix",
        "Maintain a repository",
        "Fixes a test or updates a dependency, and asks before it pushes.",
        "It works unasked in a private view of the folder, so your files and branches stay as they are. "
        "A push waits for you, with its diff.",
        (
            Question("workdir", "Folder of the repository"),
            Question("prompt", "What to do", prefilled=True),
            Question(
                "hosts",
                "Hosts that it may reach",
                "For dependencies. It can send them what it reads in the folder.",
                prefilled=True,
                required=False,
            ),
        ),
    ),
}


def named(name: str) -> Recipe:
    if name not in RECIPES:
        raise NotFoundError(f"There is no recipe called {quoted(name)}.")
    return RECIPES[name]
