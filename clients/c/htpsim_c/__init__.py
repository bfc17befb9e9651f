"""The C source of the stand-in `libcdsprpc.so`. It is a package so that it is installed."""
