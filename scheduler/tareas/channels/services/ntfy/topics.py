"""A topic's name is a secret, and is kept out of logs."""

import logging

UNLOGGED_TOPICS: set[str] = set()


def names_no_topic(record: logging.LogRecord) -> bool:
    """The client logs the URL of each request."""
    message = record.getMessage()
    return not any(f"/{topic}" in message for topic in tuple(UNLOGGED_TOPICS))
