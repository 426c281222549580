"""Secrets that a run can use and never holds: commands get a stand-in, and the worker swaps it."""
