"""Graphs run in worker processes, because a valid model can hang or crash ONNX Runtime."""
