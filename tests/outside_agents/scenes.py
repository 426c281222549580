"""A site whose outside agent is the scripted one."""

import json
import sys
from pathlib import Path

import psutil
import tomli_w

MODEL = "acp:scripted"


class Scripted:
    def __init__(self, site, **table):
        self.site, self.home = site, site.home / "agents" / "scripted"
        program = {"command": sys.executable, "args": [str(Path(__file__).with_name("scripted_agent.py"))]}
        site.configure(tomli_w.dumps({"acp": {"scripted": program | table}}))
        self.home.mkdir(parents=True, exist_ok=True)

    def does(self, *prompts):
        """Each is the list of its actions for one prompt."""
        (self.home / "script.json").write_text(json.dumps(prompts))

    def work(self, **options):
        return self.site.work(self.site.create(model=MODEL, **options))

    @property
    def heard(self):
        return [json.loads(line) for line in (self.home / "heard").read_text().splitlines()]


def run(command, **more):
    return ["call", "terminal", {"command": command, **more}]


def say(text):
    return ["say", text]


def approved(site, transcript):
    site.scheduler.approve(transcript.approvals[-1].id)
    return site.resume(transcript)


def processes_of_agents(site):
    """They are known by the home that they were given."""
    found = psutil.process_iter(["cmdline", "environ"])
    return [
        each.info["cmdline"]
        for each in found
        if (each.info["environ"] or {}).get("HOME", "").startswith(str(site.home / "agents"))
    ]
