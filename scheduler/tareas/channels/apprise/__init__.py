"""One-way channels, through Apprise."""
