"""Running a graph: checking its inputs and outputs, and accounting for their bytes."""
