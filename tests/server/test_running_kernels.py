"""What a server does while users' kernels are running. The clients here use HTTP."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import htpsim
from htpsim_server.hosted_device import CALL_THREADS
from tests.server.probes import eventually, metric
from tests.support import MIB, refused, serving

POLLING_KERNEL = """
import time, htpsim
@htpsim.kernel("poll")
def poll(dsp, inputs, outputs):
    outputs[0].array[0] = 1
    while not inputs[0].array[0]:
        time.sleep(0.01)
"""


def polling_server(folder, *options):
    (folder / "polling.py").write_text(POLLING_KERNEL)
    return serving(folder, "--kernels", folder / "polling.py", *options)


def one_byte(dev, buffer_bytes=1):
    return dev.alloc(buffer_bytes).tensor("uint8", 1)


@pytest.fixture(scope="module")
def forgetful(tmp_path_factory):
    """A server whose devices expire after a second."""
    options = ["--max-idle-seconds", "1", "--max-kernel-seconds", "30"]
    with polling_server(tmp_path_factory.mktemp("forgetful"), *options) as server:
        yield server


def test_kernels_that_poll_a_flag_leave_a_thread_for_the_call_that_sets_it(forgetful):
    count = 2 * CALL_THREADS
    with htpsim.connect(forgetful.url) as dev, ThreadPoolExecutor(count) as threads:
        flag = one_byte(dev, 2 * MIB)  # So large a buffer is not written on the event loop.
        kernel, started = dev.kernel("poll"), [one_byte(dev) for _ in range(count)]
        invocations = [threads.submit(kernel.invoke, [flag], [each]) for each in started]
        eventually(lambda: all(each.read()[0] for each in started))
        flag.write([1])
        assert [each.result().status for each in invocations] == [0] * count


def test_a_device_does_not_expire_while_its_kernel_runs(forgetful):
    with htpsim.connect(forgetful.url) as dev, ThreadPoolExecutor() as threads:
        flag, started = one_byte(dev), one_byte(dev)
        invocation = threads.submit(dev.kernel("poll").invoke, [flag], [started])
        eventually(lambda: started.read()[0])
        idle = htpsim.connect(forgetful.url)  # Used later than `dev`, so it cannot expire sooner.
        eventually(lambda: metric(forgetful, "htpsim_expired_devices_total"))
        with pytest.raises(htpsim.NotFound):
            idle.close()
        flag.write([1])
        assert invocation.result().status == 0


def test_a_kernel_that_runs_too_long_is_stopped(tmp_path):
    with (
        polling_server(tmp_path, "--max-kernel-seconds", "0.2") as server,
        htpsim.connect(server.url) as dev,
        refused("kernel-timeout"),
    ):
        dev.kernel("poll").invoke([one_byte(dev)], [one_byte(dev)])
