"""Models, and the graphs that are loaded from them."""
