"""The data that a run has besides its prompt: its input, and what changed in its precheck's output."""

from functools import cached_property

from tareas.store.runs import inputs
from tareas.store.runs.snapshots import Comparison
from tareas.text.masking import Mask
from tareas_workers.runs.attempt import Attempt

INPUT_VARIABLE, CHANGES_VARIABLE = "TAREAS_INPUT_FILE", "TAREAS_CHANGES_FILE"
# The names that the agent gives to `read_output` to read these.
INPUT, CHANGES = "input", "changes"


class Given:
    def __init__(self, attempt: Attempt, mask: Mask) -> None:
        self._attempt, self._mask = attempt, mask
        self.comparison: Comparison | None = None

    @cached_property
    def input(self) -> str | None:
        run = self._attempt.run
        read = inputs.of_conversation if run.reply_to else inputs.of_run
        if run.scheduling or not (run.has_input or run.reply_to):
            return None
        return self._attempt.read(lambda tx: read(tx, run.id))

    def for_commands(self) -> dict[str, str]:
        return self._by_name(INPUT_VARIABLE, CHANGES_VARIABLE)

    def for_model(self) -> dict[str, str]:
        """Masked before any cut, which could go through a secret."""
        return {name: self._mask(text) for name, text in self._by_name(INPUT, CHANGES).items()}

    def _by_name(self, of_input: str, of_changes: str) -> dict[str, str]:
        texts = {of_input: self.input, of_changes: self.comparison.changes if self.comparison else None}
        return {name: text for name, text in texts.items() if text is not None}
