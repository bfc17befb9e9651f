"""Fault sweeps, and the checks on a device's findings that they share with the pytest plugin."""
