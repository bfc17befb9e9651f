"""A skel that crashes, hangs or loses its owner."""

import gc
import io
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from elftools.elf.elffile import ELFFile

import htpsim
from htpsim_device.native.dsp.child.debug_info import DebugInfo
from tests.dsp.process.skels import is_running, line_of, open_case, place_of, probe_skel, run
from tests.server.probes import eventually
from tests.support import refused, rules

EBADSTATE, ENOSUCH = 0x8000040D, 39
POP_EBP_VZEROUPPER_RET = bytes.fromhex("5d c5f877 c3")


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("null_store", "it stored to address 0x0"),
        ("in_libc", "it loaded from address 0x0"),
        ("divide", "division overflowed"),
        ("assertion", "an assertion failed"),
        ("exits", "it called exit()"),
        ("ends_thread", "it ended the thread that runs the host's call"),
        ("recurse", "its stack overflowed"),
    ],
)
def test_a_crash_ends_its_session_alone_and_names_the_line(dev, case, reason):
    bystander = open_case(dev, "count_calls", session=dev.session())
    kernel, neighbour = open_case(dev, case), dev.kernel("plain")
    with refused("kernel-crashed", EBADSTATE) as caught:
        run(kernel)
    finding = caught.value.finding
    assert reason in finding.detail
    assert f"{case}() {line_of(case)}" in finding.data["traceback"]
    assert case == "recurse" or place_of(finding) == line_of(case)
    for each in (kernel, neighbour):
        with refused("stale-after-restart", ENOSUCH):
            run(each)
    assert run(bystander).status == 1
    assert kernel.close() == []


def test_a_stack_that_overflows_on_a_posix_thread_has_a_backtrace(dev):
    with refused("kernel-crashed") as caught:
        run(open_case(dev, "recurse_on_thread"))
    assert "its stack overflowed" in caught.value.detail
    assert line_of("recurse") in caught.value.data["traceback"]


def test_a_crash_with_no_backtrace_says_what_to_look_for(dev):
    with refused("kernel-crashed") as caught:
        run(open_case(dev, "smash_stack"))
    assert "it jumped to address 0x41414141" in caught.value.detail
    assert "past the end of a local array" in caught.value.hint


def test_a_process_that_ends_without_a_word_has_crashed(dev):
    with refused("kernel-crashed") as caught:
        run(open_case(dev, "exits_unseen"))
    assert "exited with status 3" in caught.value.finding.detail


def test_a_process_that_is_killed_between_calls_has_crashed(dev):
    kernel = open_case(dev, "own_pid")
    os.kill(run(kernel).status, signal.SIGKILL)
    eventually(dev.findings)
    assert "signal 9" in dev.findings()[0].detail
    with refused("stale-after-restart"):
        run(kernel)


def test_a_crash_in_open_or_in_close_leaves_no_handle(dev):
    with refused("kernel-crashed") as in_open:
        open_case(dev, "crash_in_open")
    with refused("kernel-crashed") as in_close:
        open_case(dev, "crash_in_close").close()
    assert place_of(in_open.value.finding) == line_of("crash_in_open")
    assert place_of(in_close.value.finding) == line_of("crash_in_close")
    assert (dev.stats().live.kernels, dev.stats().live.sessions) == (0, 0)


def test_a_hang_ends_its_session_and_says_where_each_thread_was(make_device):
    dev = make_device(max_kernel_seconds=0.5)
    pid, kernel = run(open_case(dev, "own_pid")).status, open_case(dev, "wait_for_spinner")
    with refused("kernel-timeout") as caught:
        run(kernel)
    waiter, spinner = caught.value.finding.detail.split("Another thread was at:")
    assert line_of("join") in waiter
    assert spinner.count(line_of("spin")) == 1
    eventually(lambda: not is_running(pid))
    assert rules(dev.findings()) == ["kernel-timeout"]


def test_a_thread_that_is_stopped_as_it_enters_or_leaves_a_function_has_no_frame_there():
    program = probe_skel().read_bytes()
    elf, debug_info = ELFFile(io.BytesIO(program)), DebugInfo(program, lambda _: True)
    [symbol] = elf.get_section_by_name(".symtab").get_symbol_by_name("htpsim_poll")
    start, [offset] = symbol["st_value"], elf.address_offsets(symbol["st_value"])
    pop_ebp = start + program.index(POP_EBP_VZEROUPPER_RET, offset) - offset
    assert pop_ebp < start + symbol["st_size"]
    without = [start, start + 1, pop_ebp + 1, pop_ebp + 4]
    assert not any(map(debug_info.has_frame, without))
    assert all(map(debug_info.has_frame, [start + 3, pop_ebp]))


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_a_limit_that_is_not_positive_is_refused(seconds):
    with pytest.raises(htpsim.InvalidRequest, match="must be above 0"):
        htpsim.Device(max_kernel_seconds=seconds)


def test_a_restart_wakes_a_call_and_ends_the_process(dev):
    pid, flag, started = run(open_case(dev, "own_pid")).status, dev.alloc(1), dev.alloc(1)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(run, open_case(dev, "wait_for_host"), [flag], [started])
        eventually(lambda: started.array[0])
        dev.restart()
        with refused("stale-after-restart"):
            waiting.result()
    eventually(lambda: not is_running(pid))


def test_ctrl_c_gives_up_a_call_and_ends_its_session(dev):
    pid, flag, started = run(open_case(dev, "own_pid")).status, dev.alloc(1), dev.alloc(1)
    kernel, view = open_case(dev, "wait_for_host"), started.array

    def interrupt():
        eventually(lambda: view[0])
        os.kill(os.getpid(), signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            run(kernel, [flag], [started])
    finally:
        signal.signal(signal.SIGINT, earlier)
    eventually(lambda: not is_running(pid))
    with refused("stale-after-restart"):
        run(kernel)


@pytest.mark.parametrize("closed", [True, False])
def test_a_device_leaves_no_process_thread_or_fd_whether_closed_or_dropped(probe, closed):
    def holdings():
        threads = [each for each in threading.enumerate() if each.name.startswith("htpsim-dsp")]
        return len(threads), len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    with htpsim.Device(kernels=[probe]) as first:  # The skel's own fd stays open after this.
        open_case(first, "nothing")
    gc.collect()
    before, dev = holdings(), htpsim.Device(kernels=[probe])
    pid = run(open_case(dev, "own_pid"), [dev.alloc(1)]).status
    if closed:
        dev.close()
    del dev
    eventually(lambda: gc.collect() is not None and not is_running(pid))
    eventually(lambda: all(now <= then for now, then in zip(holdings(), before, strict=True)))


OUT_OF_FILES = """
import os, resource, sys, htpsim
dev = htpsim.Device(kernels=sys.argv[1:])
dev.kernel("probe").close()
for spare in range(16):
    limit = len(os.listdir("/proc/self/fd")) + spare
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, 256))
    try:
        dev.kernel("probe").close()
        print("opened")
    except htpsim.DeviceError as error:
        print(error.detail)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    assert dev.stats().live.kernels == 0
"""


def test_an_open_with_too_few_descriptors_says_so_and_leaves_no_handle(probe):
    printed = subprocess.check_output([sys.executable, "-c", OUT_OF_FILES, probe], text=True)
    assert set(re.findall("opened|Too many open files", printed)) == {
        "opened",
        "Too many open files",
    }


OWNER = """
import os, sys, htpsim
dev = htpsim.Device(kernels=sys.argv[1:])
kernel = dev.kernel("probe", params={"case": "own_pid"})
if (child := os.fork()) == 0:
    try:
        kernel.invoke(method=2)
    except htpsim.InvalidRequest as error:
        dev.close()
        print(error, flush=True)
    os._exit(0)
os.waitpid(child, 0)
pid = kernel.invoke(method=2).status
if os.fork() == 0:  # This one holds the sockets open after the owner has died.
    sys.stdin.read()
    os._exit(0)
print(pid, flush=True)
dev.kernel("probe", params={"case": "spin"}).invoke(method=2)
"""


def test_a_process_is_not_its_owners_forks_and_dies_with_its_owner(probe):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER, probe], **pipes) as owner:
        try:
            assert "belongs to the parent" in owner.stdout.readline()
            pid = int(owner.stdout.readline())
            assert is_running(pid)
        finally:
            owner.kill()
        eventually(lambda: not is_running(pid))


@pytest.mark.skipif(not (shutil.which("gdb") or os.environ.get("CI")), reason="needs gdb")
def test_gdb_can_stop_a_skel_for_longer_than_the_limit(make_device, monkeypatch, capfd):
    monkeypatch.setenv("HTPSIM_DSP_WAIT", "1")
    dev, printed = make_device(max_kernel_seconds=0.2), []
    commands = ["break count_calls", "continue", "shell sleep 0.5", "backtrace 1", "detach"]
    with ThreadPoolExecutor() as threads:
        call = threads.submit(lambda: run(open_case(dev, "count_calls")))
        eventually(lambda: printed.append(capfd.readouterr().err) or "\n" in "".join(printed))
        attach = re.search("waits for a debugger: (.*)", "".join(printed))[1].split()
        batch = ["-nx", "-batch", *(word for each in commands for word in ("-ex", each))]
        output = subprocess.check_output([*attach, *batch], text=True, timeout=60)
        assert call.result().status == 1
    assert re.search(r"#0 .*count_calls .*probe\.c:\d+", output)
