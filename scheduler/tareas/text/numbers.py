"""Numbers as people write them. A point or a comma marks thousands in some countries, decimals in others."""

import re

_TWO_WAYS = re.compile(r"(?<![\d.,])([1-9]\d{0,2})[.,](\d{3})(?![\d.,])")


def refuse_two_readings(text: str) -> None:
    if match := _TWO_WAYS.search(text):
        whole, group = match.groups()
        small = f"{whole}.{group}".rstrip("0").rstrip(".") if group.endswith("0") else f"{whole}.{group}0"
        raise ValueError(f'"{match.group()}" can be read two ways. Write {whole}{group} or {small}.')


class DoubtfulNumber(float):
    """A number such as 500.000 in JSON or TOML, where the writer may have meant 500,000."""


def read_float(literal: str) -> float:
    """For a parser's `parse_float`."""
    return (
        DoubtfulNumber(literal) if literal.endswith("0") and _TWO_WAYS.fullmatch(literal) else float(literal)
    )
