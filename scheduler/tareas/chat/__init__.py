"""Two-way channels: what they have in common, and one file for each service."""
