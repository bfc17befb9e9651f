"""Deciding which operations HTP runs, and which fall back to the CPU."""
