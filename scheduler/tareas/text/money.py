"""What runs spend, as people read it. A cost of None is unknown, never zero."""


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "under $0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def usage(tokens: int, cost: float | None) -> str:
    return f"{tokens:,} tokens, {'cost unknown' if cost is None else dollars(cost)}"
