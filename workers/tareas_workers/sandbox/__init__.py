"""Confines a command with bubblewrap."""
