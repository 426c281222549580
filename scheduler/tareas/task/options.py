"""How an option is declared. Flags, forms, the tool's schema and the agents' rules all read this."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, Field, ValidationInfo, model_validator

_MOST_KEYS = 200

Group = Literal["Models", "Commands", "Permissions", "Timing", "Limits", "Messages"]
# What an agent may do with an option. Where it says "the rules", that is a key under [scheduler.agents].
AgentAccess = Literal[
    "closed",  # Keep the value that it has.
    "open",  # Set any value.
    "listed",  # Name what the rules list, or keep what a person named.
    "under",  # Name a folder under one that the rules list.
    "capped",  # Go as high as the rules say, or as a person did.
    "forced",  # Never loosen it. The rules say how strict every new task starts.
    "proposed",  # Ask for any value, which holds once a person has approved the whole task.
]
# How an option guards a task. The comment on each kind says which change takes the guard off.
Guard = Literal[
    "while set",  # It goes back to its default.
    "restricts",  # It loses an entry.
    "permits",  # It gains an entry, or is turned on.
    "confines",  # It gains an entry, or loses them all.
    "ranked",  # It moves to an earlier choice, since they are listed from the loosest.
    "caps",  # It is raised or taken away. Every option that is capped for agents is one.
]


@dataclass(frozen=True)
class Kind:
    """How a value is typed and shown. The types in `fields` carry theirs."""

    metavar: str | None = None
    # May span lines.
    long: bool = False
    # Stands between a list's items in text, and joins repeated flags. The type splits on it.
    separator: str | None = None
    switch: bool = False
    # A form offers a calendar.
    dated: bool = False
    choices: tuple[str, ...] = ()
    # Tells a model the format.
    example: str = ""

    def text(self, value: object) -> str:
        if isinstance(value, dict):
            value = [f"{name}={text}" for name, text in value.items()]
        if isinstance(value, list | tuple):
            return (self.separator if self.long and self.separator else ", ").join(value)
        return "" if value is None or value is False else "true" if value is True else str(value)


@dataclass(frozen=True)
class _Declared:
    group: Group | None
    agents: AgentAccess
    rules_key: str | None
    ends_grants: bool
    guard: Guard | None


@dataclass(frozen=True)
class Option(_Declared):
    name: str
    description: str
    default: Any
    kind: Kind

    @property
    def is_permission(self) -> bool:
        """Whether it decides what a run may do without asking, as trust, rules and the sandbox do."""
        return self.agents in ("forced", "proposed") or self.guard in ("permits", "confines")

    def strictness(self, value: Any) -> int:
        """Of a switch, or of a ranked choice."""
        return self.kind.choices.index(value) if self.kind.choices else int(value)


def option(
    default: Any,
    description: str,
    group: Group | None,
    *,
    agents: AgentAccess = "closed",
    rules_key: str | None = None,
    ends_grants: bool = False,
    guard: Guard | None = None,
) -> Any:
    """Declare a field of `Options`.

    `group` is only its heading in help and forms. Without one, editor.html places it by hand. `rules_key` is
    its key under [scheduler.agents], by default its own name.
    """
    field = Field(default, description=description)
    field.metadata.append(
        _Declared(group, agents, rules_key, ends_grants, "caps" if agents == "capped" else guard)
    )
    return field


class Written(BaseModel):
    """A model of options, as people write them."""

    model_config = {"defer_build": True}

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, values: object, info: ValidationInfo) -> object:
        # JSON is what has been stored, which must keep its meaning.
        if info.mode == "json" or not isinstance(values, dict):
            return values
        refuse_many_keys(values)
        lines = _one_line_fields(cls)
        return {k: trimmed(v) if isinstance(v, str) and k in lines else v for k, v in values.items()}


@cache
def _one_line_fields(model: type[BaseModel]) -> frozenset[str]:
    kinds = {name: _kind_of(field.rebuild_annotation()) for name, field in model.model_fields.items()}
    return frozenset(name for name, kind in kinds.items() if not (kind and kind.long))


def trimmed(text: str) -> str:
    """Strip white space, and the zero-width characters that come with pasted text."""
    return text.strip().strip("\u200b\u2060\ufeff").strip()


def refuse_many_keys(values: dict[Any, Any]) -> None:
    """Refuse a huge table at once, before its keys are checked one by one."""
    if len(values) > _MOST_KEYS:
        raise ValueError(f"there are {len(values):,} keys, so most are unknown; the limit is {_MOST_KEYS}.")


def options_of(model: type[BaseModel]) -> dict[str, Option]:
    found = {}
    for name, field in model.model_fields.items():
        [declared] = (item for item in field.metadata if isinstance(item, _Declared))
        kind = _kind_of(field.rebuild_annotation()) or Kind()
        found[name] = Option(
            **vars(declared), name=name, description=field.description or "", default=field.default, kind=kind
        )
    return found


def _kind_of(annotation: Any) -> Kind | None:
    parts = get_args(annotation)
    if annotation is bool:
        return Kind(switch=True)
    if get_origin(annotation) is Literal:
        return Kind("|".join(parts), choices=parts)
    if get_origin(annotation) is Annotated and (own := [part for part in parts if isinstance(part, Kind)]):
        return own[-1]
    return _kind_of(parts[0]) if parts else None
