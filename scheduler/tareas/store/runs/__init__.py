"""Runs, with their steps, inputs and files."""
