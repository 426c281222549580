"""What runs spend, as people read it. A cost of None is unknown, never zero."""


def dollars(cost: float | None, unpriced: int = 0) -> str:
    """`unpriced` counts the calls that `cost` leaves out."""
    if cost is None or (unpriced and not cost):
        return "unknown"
    if unpriced:
        return f"{dollars(cost)} + unknown"
    if 0 < cost < 0.0001:
        return "under $0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def usage(tokens: int, cost: float | None, unpriced: int = 0) -> str:
    is_unknown = cost is None or (unpriced and not cost)
    if is_unknown and not tokens:
        return "tokens and cost unknown"
    return f"{tokens:,} tokens, {'cost unknown' if is_unknown else dollars(cost, unpriced)}"
