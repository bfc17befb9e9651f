"""Decide which operations HTP runs, and which fall back to the CPU.

This follows ONNX Runtime with Qualcomm's provider, onnxruntime-qnn 2.7.0 (QNN 2.51), step by step:

1. `folding`: ONNX Runtime folds biases and batch normalizations into the layer before them.
2. `quantization`: Dequantize → operator → Quantize becomes one fixed-point operation.
3. `fusions`: the provider replaces certain chains of nodes by one of HTP's operators.
4. `support`: each operation is checked against its operator's rules, which are in `operators`.
5. `partitions`: the network is cut into the parts that HTP and the CPU run in turn.

The first three steps are the same for every chip.
"""
