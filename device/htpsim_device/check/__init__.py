"""Whether models fit a chip."""
