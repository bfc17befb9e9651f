"""Reading an ONNX model, and inferring its tensors' types and shapes."""
