"""Sending messages to people, and hearing their answers."""
