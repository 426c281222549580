"""What two-way channels have in common."""
