"""All that `libcdsprpc.so` decides, for real programs: they bring pointers, fds and handles."""
