"""People, their tokens and their logins."""
