"""Runs a native program against the stand-in `libcdsprpc.so`."""
