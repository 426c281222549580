"""The kinds of request. Each is a `Kind` in one of these modules, and nothing else has a list of them."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from tareas.operations.approvals.kinds.kind import KINDS, Kind
from tareas.records import Approval


def kind_of(approval: Approval) -> Kind:
    return kind_named(approval.kind)(approval)


@cache
def kind_named(name: str) -> type[Kind]:
    # Import the kinds on first use. Their effects call operations that import this module.
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return KINDS[name]
