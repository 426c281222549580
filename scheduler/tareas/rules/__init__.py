"""Rules for commands: how they are written, what they cover, and which to suggest. Pure."""
