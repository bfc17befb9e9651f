"""Reads the provider's outlines and gives them to the planner. It runs in a worker process."""
