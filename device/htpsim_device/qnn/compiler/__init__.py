"""Estimates what HTP would make of an ONNX model. Importing its modules imports `onnx`."""
