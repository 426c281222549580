"""Asking people, and what they decide and grant."""
