"""Messages on their way to channels."""
