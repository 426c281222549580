"""Tells the loss of the database from the refusal of one statement."""

import sqlite3

# SQLSTATEs, or their beginnings: no connection, read-only, a session ended for idling, no login, no such
# database, out of disk, memory or connections, a server that stops or starts, and a failing disk.
_POSTGRES_IS_LOST = ("08", "25006", "25P03", "28", "3D", "53", "57P", "58")
# Every other code is about the whole file. That includes "busy", since SQLite has one lock for all rows.
_SQLITE_REFUSES = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_RANGE)


def is_outage(error: BaseException) -> bool:
    """`error` is the driver's own. One without a code never got an answer from the database."""
    if state := getattr(error, "sqlstate", None):
        return bool(state.startswith(_POSTGRES_IS_LOST))
    if code := getattr(error, "sqlite_errorcode", None):
        return code & 0xFF not in _SQLITE_REFUSES
    return True
