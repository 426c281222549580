"""A run with everything that it did."""

from tareas.records.approval import Approval
from tareas.records.delivery import Delivery
from tareas.records.run import Run
from tareas.records.step import SecretRequest, Step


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
