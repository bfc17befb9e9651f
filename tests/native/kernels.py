"""The DSP's side of the test programs. Its methods are listed in programs/check.h."""

import time

import htpsim


@htpsim.kernel("probe", raw=True)
def probe(dsp, method, inputs, outputs):
    return METHODS[method](dsp, *inputs, *outputs)


def number(argument):
    return int(argument.view("int32", 1).read()[0])


def bump_mapped(dsp, fd, _):
    first = dsp.mapped(number(fd))[:1]
    first.write(first.read() + 1)


def poll(dsp, _, flags):
    """Set the first byte, wait until the program sets the second, and copy that to the third."""
    flags[:1].write(1)
    while not flags.read()[1]:
        time.sleep(0.001)
    flags[2:3].write(flags.read()[1])


def poll_raw(dsp, _, flags):
    raw = flags.array
    raw[0] = 1
    while not raw[1]:
        time.sleep(0.001)
    raw[2] = raw[1]


def poll_with_tile(dsp, _, flags):
    """Keep the fourth byte in 3 MiB of VTCM meanwhile, and fail if it has changed there."""
    mark = flags.read()[3]
    with dsp.vtcm("uint8", 3 * 2**20) as tile:
        tile.write(mark)
        poll(dsp, _, flags)
        return int((tile.read() != mark).any())


METHODS = [
    lambda dsp, *arguments: None,
    lambda dsp, x, y: y.write(x.read()),
    lambda dsp, x, y: y[:1].write(7),
    lambda dsp, x, y: x.write(9),
    lambda dsp, x, y: y.write(x.read()) or number(x),
    lambda dsp: 1 / 0,
    bump_mapped,
    lambda dsp, fd, y: y.write(dsp.mapped(number(fd))[:4].read()),
    poll,
    poll_raw,
    lambda dsp, fd, _: poll(dsp, _, dsp.mapped(number(fd))),
    poll_with_tile,
]
