"""Prints each figure as it arrives, and keeps them all in a JSON file."""

import json
import math
import time
import traceback
from statistics import median


def percentile(values, percent):
    """By nearest rank, so it is always a value that was seen."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def _number(value):
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def _say(line=""):
    print(line, flush=True)


class Report:
    def __init__(self, path, machine, repeat, scale):
        self._path, self._rows = path, {}
        self._whole = {"machine": machine, "repeat": repeat, "scale": scale, "rows": self._rows}
        for name, value in machine.items():
            _say(f"{name:<10}{value}")
        _say(f"\nEach figure is the median of {repeat}, with the lowest and highest in brackets.")
        if scale != 1:
            _say(f"Sizes are {scale:g} of the full ones, for which the targets were set.")

    def begin(self, name, title):
        self._row = self._rows[name] = {"title": title, "figures": [], "targets": [], "notes": []}
        self._began = time.monotonic()
        _say(f"\n{name}: {title}")

    def figure(self, label, trials, unit):
        """Returns the median."""
        middle = median(trials)
        self._row["figures"].append({"label": label, "unit": unit, "median": middle, "trials": list(trials)})
        spread = f"[{_number(min(trials))} to {_number(max(trials))}]"
        _say(f"  {label:<68}{_number(middle):>9} {unit:<11}{spread}")
        return middle

    def target(self, label, value, unit, *, at_least=None, at_most=None):
        met = value <= at_most if at_least is None else value >= at_least
        goal = f"at most {at_most:g}" if at_least is None else f"at least {at_least:g}"
        limits = {"at_least": at_least, "at_most": at_most}
        self._row["targets"].append({"label": label, "value": value, "unit": unit, **limits, "met": met})
        _say(f"> {label:<68}{_number(value):>9} {unit:<11}target {goal}: {'met' if met else 'MISSED'}")

    def note(self, text):
        self._row["notes"].append(text)
        _say(f"  {text}")

    def try_peer(self, name, work, *arguments):
        """What `work` returns, or None if it crashes twice. That leaves the peer out, and the row goes on."""
        for outcome in ("is tried again", "is left out"):
            try:
                return work(*arguments)
            except Exception:
                self.note(f"{name} crashed, and {outcome}.")
                _say(traceback.format_exc())
        self._row.setdefault("left_out", []).append(name)
        return None

    def fail(self, cause):
        self._row["error"] = cause
        _say(f"  FAILED\n{cause}")

    def end(self):
        self._row["seconds"] = round(time.monotonic() - self._began)
        _say(f"  This row took {self._row['seconds']} s.")
        self._path.write_text(json.dumps(self._whole, indent=2) + "\n")

    def conclude(self):
        """Returns the exit status."""
        targets = [(name, target) for name, row in self._rows.items() for target in row["targets"]]
        missed = [f"{name}: {target['label']}" for name, target in targets if not target["met"]]
        failed = [name for name, row in self._rows.items() if "error" in row]
        _say(f"\nTargets met: {len(targets) - len(missed)} of {len(targets)}. Results are in {self._path}.")
        left_out = [f"{name}: {peer}" for name, row in self._rows.items() for peer in row.get("left_out", ())]
        for word, lines in (("MISSED", missed), ("LEFT OUT", left_out), ("FAILED", failed)):
            for line in lines:
                _say(f"{word} {line}")
        return 1 if failed else 0
