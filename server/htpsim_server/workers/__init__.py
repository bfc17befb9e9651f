"""Models are read and run in worker processes, since one can crash ONNX or ONNX Runtime."""
