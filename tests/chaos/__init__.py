"""Runs a cluster through seeded faults, then checks what its commands wrote against its database."""
