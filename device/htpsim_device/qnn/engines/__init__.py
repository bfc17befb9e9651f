"""The engines that compute a graph's results."""
