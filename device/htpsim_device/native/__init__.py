"""The device's side of native programs, which name things by pointers, fds and handles."""
