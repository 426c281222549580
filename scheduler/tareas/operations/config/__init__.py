"""Keeping the stored tasks in step with the config file."""
