"""The authorities that the worker trusts, and that its commands go on trusting beside the run's own."""

import os
import ssl
from functools import cache
from pathlib import Path

import certifi


def roots_file() -> Path:
    """SSL_CERT_FILE, or else the system's."""
    return Path(ssl.get_default_verify_paths().cafile or certifi.where())


def verifying_context() -> ssl.SSLContext:
    return _context(roots_file(), os.environ.get("SSL_CERT_DIR"))


@cache
def _context(file: Path, folder: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=file, capath=folder)
