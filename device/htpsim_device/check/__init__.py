"""Decide whether model files fit a chip together, without running them: `htpsim check`."""
