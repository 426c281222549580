"""Keeps a sandbox from leaving code for git to run."""
