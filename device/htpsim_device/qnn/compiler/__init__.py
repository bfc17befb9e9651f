"""From an ONNX model to what HTP would make of it. Importing its modules imports `onnx`."""
