"""Estimate the memory and the time that a graph needs on HTP."""
