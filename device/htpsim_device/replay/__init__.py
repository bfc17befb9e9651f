"""Replays a saved journal, which has every call but none of the data."""
