"""The device's side of the provider that stands in for ONNX Runtime's QNN provider."""
