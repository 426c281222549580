"""What takes a run from its prompt to its ending."""
