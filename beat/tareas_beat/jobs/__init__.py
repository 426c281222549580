"""What beat does on each tick, one job a file."""
