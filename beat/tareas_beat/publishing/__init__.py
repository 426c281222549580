"""Puts runs on the broker."""
