"""The pytest plugin. It is a package of its own so that pytest starts without loading htpsim."""
