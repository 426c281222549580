"""Which faults strike, where, and in what order."""

import itertools
import random
from typing import NamedTuple

SEATS = {
    "beat": ("beat 1", "beat 2"),
    "worker": ("worker 1", "worker 2", "worker 3"),
    "web": ("web 1", "web 2"),
}
# Name, what it needs to itself, and how many of it are in a deck.
_DECK = [
    ("kill_worker", "worker", 3),
    ("freeze_worker", "worker", 3),
    ("drain_worker", "worker", 2),
    ("kill_beat", "beat", 2),
    ("freeze_beat", "beat", 1),
    ("stop_beat", "beat", 1),
    ("kill_web", "web", 2),
    ("flush_redis", "redis", 2),
    ("restart_redis", "redis", 1),
    ("freeze_redis", "redis", 1),
    ("redis_out_of_memory", "redis", 1),
    ("redis_read_only", "redis", 1),
    ("database_down", "database", 2),
    ("full_disk", "database", 1),
    ("damage_row", "row", 1),
    ("clock_forwards", "clock", 1),
    ("clock_backwards", "clock", 1),
    ("host_asleep", "host", 1),
    ("cancel_runs", "cancel", 1),
    ("model_down", "model", 2),
    ("model_refuses", "model", 1),
    ("model_rate_limited", "model", 1),
    ("run_kills_workers", "workers", 1),
    ("kill_during_apply", "workers", 2),
]
KINDS = [name for name, _, _ in _DECK]
_GROUPS = {"workers": SEATS["worker"], "host": (*SEATS["worker"], *SEATS["beat"], "clock")}
_EVERYTHING = tuple(
    dict.fromkeys(seat for _, target, _ in _DECK for seat in (SEATS | _GROUPS).get(target, [target]))
)
# A process that is frozen inside a transaction would hold SQLite's one write lock.
_FREEZES = {"freeze_worker", "freeze_beat", "host_asleep"}
# These stop work while every process lives, which is when a verdict on health is most easily wrong.
_HELD = ("full_disk", "redis_out_of_memory", "model_down", "redis_read_only", "freeze_redis")


class Planned(NamedTuple):
    name: str
    seats: tuple[str, ...]
    held: bool = False

    def __str__(self):
        return f"{self.name}, {'held' if self.held else ', '.join(self.seats)}"


def plan(database, seed, count, kinds, hold_every):
    """Shuffled decks, so that a long trial meets every kind."""
    shuffler, planned = random.Random(f"faults {seed}"), []
    kinds = set(kinds) - (set() if database == "postgres" else _FREEZES)
    deck = [(name, target) for name, target, copies in _DECK if name in kinds for _ in range(copies)]
    if not deck:
        raise ValueError(f"none of these faults can be made on {database} with these options")
    while len(planned) < count:
        for name, target in shuffler.sample(deck, len(deck)):
            seats = _GROUPS.get(target) or (shuffler.choice(SEATS.get(target, [target])),)
            planned.append(Planned(name, seats))
    held = itertools.cycle(name for name in _HELD if name in kinds)
    for place, name in zip(range(hold_every // 2, count, hold_every), held, strict=False):
        # Alone, since another fault could turn the verdict bad and so hide that this one does not.
        planned[place] = Planned(name, _EVERYTHING, held=True)
    return planned[:count]


def next_to_strike(waiting, under_way):
    """The place of the first that can start. It may pass only faults that need none of its seats."""
    taken = {seat for fault in under_way for seat in fault.seats}
    for place, fault in enumerate(waiting):
        if taken.isdisjoint(fault.seats):
            return place
        taken.update(fault.seats)
    return None
