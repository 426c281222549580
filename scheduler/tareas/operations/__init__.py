"""Everything that can be done to tasks, runs and approvals. Interfaces call these and hold no rules."""
