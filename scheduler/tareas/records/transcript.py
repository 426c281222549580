"""A run with everything that it did."""

from pydantic import Field

from tareas.records.approval import Approval
from tareas.records.base import Record
from tareas.records.delivery import Delivery
from tareas.records.run import Run
from tareas.records.step import SecretRequest, Step


class Given(Record):
    """Something that a model was sent, besides the prompt and the steps' outputs."""

    number: int = Field(description="The first reply that it was sent for.")
    label: str
    text: str


class Transcript(Run):
    prompt: str
    input: str | None = None
    model: str | None
    worker: str | None
    steps: list[Step]
    approvals: list[Approval]
    deliveries: list[Delivery]
    hosts_reached: list[str]
    hosts_refused: list[str]
    secret_requests: list[SecretRequest]
    given: list[Given] = Field([], description="Only with `full`.")
