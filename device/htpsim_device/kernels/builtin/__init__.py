"""The built-in kernels, one file for each family. All of them stage their tiles through VTCM."""

from htpsim_device.kernels.builtin import crouton, dynamic_quantization, elementwise, matmul

BUILTIN_KERNELS = (
    elementwise.copy,
    elementwise.add,
    matmul.matmul,
    elementwise.quantize,
    elementwise.dequantize,
    crouton.crouton_pack,
    crouton.crouton_unpack,
    dynamic_quantization.dynamic_quantize,
    dynamic_quantization.dynamic_linear,
)
