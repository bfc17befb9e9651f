"""Judging code that uses a device: what the pytest plugin and fault sweeps share."""
