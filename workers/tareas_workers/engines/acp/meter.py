"""Turns what an agent reports of its tokens and cost into what is still to be counted."""

from typing import Any

from tareas.config.acp_profiles import Profile
from tareas_workers.model import Usage

# Anything above these is a mistake, and might not fit the database.
_MOST_TOKENS, _MOST_COST = 10**9, 10**6


class Meter:
    """Agents give a total only when a turn ends. Until then, each model call counts as its context's size."""

    def __init__(self, profile: Profile, cost: float | None) -> None:
        self._trusts_totals = profile.totals_turns
        # The session's total that has been counted. None until it reports one.
        self.cost = None if profile.cost_restarts else cost
        self._reported_cost: float | None = None
        self._context = 0
        self._counted_in_turn = 0
        self._owed = 0

    def read_update(self, update: dict[str, Any]) -> None:
        if isinstance(used := update.get("used"), int) and 0 <= used < _MOST_TOKENS:
            self._context = used
        match update.get("cost"):
            case {"amount": int(amount) | float(amount), "currency": "USD"} if 0 <= amount < _MOST_COST:
                self._reported_cost = amount

    def read_turn(self, answer: dict[str, Any]) -> None:
        match answer:
            case {"usage": {"totalTokens": int(total)}} if self._trusts_totals and 0 < total < _MOST_TOKENS:
                self._owed += max(total - self._counted_in_turn, 0)
            case _:
                self._owed += self._context
        self._context = self._counted_in_turn = 0

    def take(self) -> Usage:
        """What has been reported since the last time."""
        tokens, cost = self._owed + self._context, 0.0
        self._counted_in_turn += self._context
        self._owed = self._context = 0
        if self._reported_cost is not None:
            cost, self.cost = max(self._reported_cost - (self.cost or 0), 0), self._reported_cost
        return Usage(tokens, 0, cost)

    def take_last(self) -> Usage:
        """As the agent stops. Only now is it known that no cost will be reported."""
        usage = self.take()
        return Usage(usage.tokens, 0, None) if self._reported_cost is None else usage
