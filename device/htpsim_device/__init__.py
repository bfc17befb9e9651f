"""The simulated SoC. It knows nothing of HTTP, sockets or test runners."""
