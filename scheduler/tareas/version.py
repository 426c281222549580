"""Kept here, and not only in the package's metadata, since a hosted platform runs Tareas from its source."""

VERSION = "0.2.0"
