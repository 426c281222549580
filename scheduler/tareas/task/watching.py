"""The type of `only_if_changed`."""

from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def _needs_a_precheck(value: bool, info: ValidationInfo) -> bool:
    # An invalid precheck is absent from `info.data`. It has its own fault, so add none here.
    if value and info.data.get("precheck", "") is None:
        raise ValueError("needs a precheck, whose output it compares. Give one, or turn this off.")
    return value


OnlyIfChanged = Annotated[bool, AfterValidator(_needs_a_precheck)]
