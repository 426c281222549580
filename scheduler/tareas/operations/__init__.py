"""Everything that can be done to tasks, runs and approvals. Doors call these and hold no rules."""
