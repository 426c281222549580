"""Benchmarks with real processes on loopback: `python -m benchmarks --help`."""
