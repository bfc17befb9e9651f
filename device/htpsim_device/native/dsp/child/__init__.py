"""Runs a skel as a child process, and carries calls and events between it and the device.

The process has a socket for its requests, one for the device's events, and one for each of its
threads that runs the host's calls. `dsp/runtime/` is the other end of all of them.
"""
