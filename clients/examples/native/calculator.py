"""The DSP's side of a generated stub: `htpsim run --kernels calculator.py -- PROGRAM`."""

import htpsim

SUM = 2  # Methods 0 and 1 are a generated interface's open and close.
DSP_EUNSUPPORTED = 0x80000414


@htpsim.kernel("calculator", raw=True)
def calculator(
    dsp: htpsim.Dsp, method: int, inputs: list[htpsim.DspTensor], outputs: list[htpsim.DspTensor]
) -> int:
    """`long sum(in sequence<long> values, rout long long total)`"""
    if method != SUM:
        return DSP_EUNSUPPORTED
    scalars, values = inputs
    count = scalars.view("int32", 1).read()[0]
    outputs[0].view("int64", 1).write(values.view("int32", count).read().sum())
    return 0
