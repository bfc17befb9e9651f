"""The handlers of the functions in `libcdsprpc.so`."""
