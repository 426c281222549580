"""A scripted model on loopback that speaks the providers' wire formats, so the real client code runs."""

from .replies import Scripted, call, drop, error, raw, terminal, text
from .requests import Request
from .server import ModelServer

__all__ = ["ModelServer", "Request", "Scripted", "call", "drop", "error", "raw", "terminal", "text"]
