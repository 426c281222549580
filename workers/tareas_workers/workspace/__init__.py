"""Where a run works."""
