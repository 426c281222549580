"""Describes a change to files, for a person to read and for `git apply`. Pure."""
