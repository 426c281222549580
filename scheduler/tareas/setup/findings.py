"""What a worker found when it tried a model and the sandbox."""

from pydantic import BaseModel


class Findings(BaseModel):
    model_fault: str | None
    sandbox_fault: str | None
