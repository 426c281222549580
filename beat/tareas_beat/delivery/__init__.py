"""Sends messages to channels, and listens to the two-way ones."""
