"""Lengths of time in their compact form."""

from datetime import timedelta


def format_duration(delta: timedelta) -> str:
    """Such as "1h30m": exact, and read back by `parse_duration`."""
    if delta < timedelta(0):
        return "-" + format_duration(-delta)
    hours, rest = divmod(delta.seconds, 3600)
    minutes, seconds = divmod(rest, 60)
    exact_seconds = f"{seconds}.{delta.microseconds:06}".rstrip("0").rstrip(".")
    parts = ((str(delta.days), "d"), (str(hours), "h"), (str(minutes), "m"), (exact_seconds, "s"))
    return "".join(amount + unit for amount, unit in parts if amount != "0") or "0s"
