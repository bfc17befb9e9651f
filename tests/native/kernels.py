"""The DSP's side of the test programs. Its methods are listed in programs/check.h."""

import htpsim


@htpsim.kernel("probe", raw=True)
def probe(dsp, method, inputs, outputs):
    return METHODS[method](dsp, *inputs, *outputs)


def number(argument):
    return int(argument.view("int32", 1).read()[0])


def bump_mapped(dsp, fd, _):
    first = dsp.mapped(number(fd))[:1]
    first.write(first.read() + 1)


METHODS = [
    lambda dsp, *arguments: None,
    lambda dsp, x, y: y.write(x.read()),
    lambda dsp, x, y: y[:1].write(7),
    lambda dsp, x, y: x.write(9),
    lambda dsp, x, y: y.write(x.read()) or number(x),
    lambda dsp: 1 / 0,
    bump_mapped,
    lambda dsp, fd, y: y.write(dsp.mapped(number(fd))[:4].read()),
]
