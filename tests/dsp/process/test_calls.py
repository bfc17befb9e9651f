"""Opening, calling and closing a skel from the SDK."""

import contextlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx2
import numpy as np
import pytest

import htpsim
from tests.dsp.build import build_skel
from tests.dsp.process.skels import PROBE, is_running, open_case, replayed, run
from tests.server.probes import eventually
from tests.support import filled, refused, room, rules, serving


@pytest.mark.parametrize("kind", ["rpcmem", "heap"])
def test_a_skel_computes_on_shared_and_on_copied_arguments(dev, kind):
    values = np.arange(5000) % 251
    x, y = filled(dev, values, "uint8", kind), room(dev, 5000, "uint8", kind)
    result = run(open_case(dev, "add_one"), [x], [y])
    assert np.array_equal(y.read(), values + 1)
    assert result.copied_bytes == (10000 if kind == "heap" else 0)
    assert rules(result.findings) == ["hidden-copy"] * (kind == "heap")


def test_arguments_that_overlap_on_the_host_overlap_on_the_dsp(dev):
    kernel, buffer = open_case(dev, "same_pointer"), dev.alloc(8192)
    whole, half = buffer.tensor("uint8", 8192), buffer.tensor("uint8", 4096)
    assert run(kernel, [whole], [half]).status == 1
    assert run(kernel, [half], [dev.alloc(4096)]).status == 0


def test_a_skel_works_on_the_hosts_own_pages_while_other_calls_are_answered(dev):
    flag, started = dev.alloc(1), dev.alloc(1)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(run, open_case(dev, "wait_for_host"), [flag], [started])
        eventually(lambda: started.array[0])
        assert run(open_case(dev, "count_calls")).status == 1
        with refused("free-while-in-use"):
            flag.close()
        flag.array[0] = 42
        assert waiting.result().status == 42


def test_a_calls_figures_leave_out_the_calls_that_overlap_it(dev):
    kernel, flag, started = open_case(dev, "wait_for_host"), dev.alloc(1), dev.alloc(1)
    x, y = filled(dev, np.ones(1024), "float32"), room(dev, 1024, "float32")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(run, kernel, [flag], [started])
        eventually(lambda: started.array[0])
        assert dev.kernel("add").invoke([x, x], [y]).dma_bytes > 0
        flag.array[0] = 1
    overlapped, alone = waiting.result(), run(kernel, [flag], [started])
    assert (overlapped.dma_bytes, overlapped.time_us) == (0, pytest.approx(alone.time_us))


def test_the_last_close_runs_the_destructors_and_no_file_is_left_unwritten(tmp_path, monkeypatch):
    skel, notes = build_skel("holder", PROBE.with_name("holder.c")), tmp_path / "notes.txt"
    monkeypatch.chdir(tmp_path)
    with htpsim.Device(kernels=[skel]) as dev:
        first, second = dev.kernel("holder"), dev.kernel("holder")
        assert run(first).status == 0
        first.close()
        assert notes.read_text() == "call"
        second.close()
        assert (notes.read_text(), dev.findings()) == ("call, atexit, destructor", [])
        replayed(dev, tmp_path)


def test_handles_of_one_session_share_a_process_that_ends_with_the_last(dev):
    session = dev.session()
    first, second = (open_case(dev, "count_calls", session=session) for _ in range(2))
    assert [run(first).status, run(second).status] == [1, 2]
    assert run(open_case(dev, "count_calls", session=dev.session())).status == 1
    first.close()
    with open_case(dev, "own_pid", session=session) as third:
        pid = run(third).status
    assert is_running(pid)
    second.close()
    eventually(lambda: not is_running(pid))
    assert run(open_case(dev, "count_calls", session=session)).status == 1


def test_two_skels_run_in_one_session(dev):
    probe, plain = open_case(dev, "count_calls"), dev.kernel("plain")
    assert probe.session == plain.session
    assert [run(each).status for each in (plain, probe, plain, probe)] == [100, 1, 200, 2]


def test_an_open_that_fails_leaves_nothing(dev):
    with pytest.raises(htpsim.InvalidRequest, match=r"`open` of libprobe_skel.so returned 0xbad"):
        open_case(dev, "no such case")
    assert (dev.stats().live.kernels, dev.stats().live.sessions) == (0, 0)
    with refused("kernel-crashed"):  # The replay must know which process this was.
        run(open_case(dev, "null_store"))


def test_a_skel_takes_no_reservation(dev):
    with pytest.raises(htpsim.InvalidRequest, match="reserves its own VTCM"):
        dev.kernel("probe", reservation=dev.reserve_vtcm(4096))


def test_what_a_skel_prints_reaches_the_user(dev, capfd):
    run(open_case(dev, "print"))
    assert capfd.readouterr().out == "hello from the DSP"


def test_a_skel_needs_no_permission_to_execute_and_may_be_replaced_once_read(probe, tmp_path):
    copy = shutil.copyfile(probe, tmp_path / "copy.so")
    with htpsim.Device(kernels=[str(copy)]) as dev:
        copy.write_bytes(b"")
        assert run(open_case(dev, "count_calls")).status == 1


def test_a_skel_for_a_newer_architecture_is_refused(make_device):
    with pytest.raises(htpsim.InvalidRequest, match="for Hexagon v73, and this chip is v69"):
        make_device("SM8450").kernel("probe")


def test_a_skel_for_a_real_hexagon_is_refused(for_hexagon):
    with pytest.raises(htpsim.InvalidRequest, match="built for a real Hexagon"):
        htpsim.Device(kernels=[for_hexagon])


def _described_as(**changes):
    def change(program):
        start = program.index(b'{"version": 1, "runtime"')
        end = program.index(b"}", start) + 1
        text = json.dumps(json.loads(program[start:end]) | changes, separators=(",", ":"))
        return program[:start] + text.encode().ljust(end - start) + program[end:]

    return change


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (_described_as(version=2), "built by another version of htpsim"),
        (lambda program: program.replace(b".htpsim.protocol", b".htpsim.xxxxxxxx"), "another vers"),
        (_described_as(interface=None), "is damaged"),
        (lambda program: program.replace(b".htpsim\0", b".theirs\0"), "not a skel that htpsim"),
        (lambda program: program[: len(program) // 2], "not a whole ELF file"),
        (lambda _: b"", "not a whole ELF file"),
    ],
)
def test_a_file_that_cannot_run_is_refused_with_the_reason(probe, tmp_path, change, reason):
    path = tmp_path / "libother_skel.so"
    path.write_bytes(change(probe.read_bytes()))
    with pytest.raises(htpsim.InvalidRequest, match=reason):
        htpsim.Device(kernels=[path])


@pytest.mark.parametrize(
    ("kernels", "reason"),
    [(["absent.so"], "No such file"), (["."], "not a file"), ("lib.so", "takes a list")],
)
def test_a_wrong_path_is_refused(kernels, reason):
    with pytest.raises(htpsim.InvalidRequest, match=reason):
        htpsim.Device(kernels=kernels)


def test_the_pytest_marker_takes_a_skel_and_a_limit(request, probe):
    request.applymarker(pytest.mark.htp(kernels=[probe], max_kernel_seconds=100))
    with open_case(request.getfixturevalue("htp"), "count_calls") as kernel:
        assert run(kernel).status == 1


def test_a_server_runs_a_skel_hides_its_folders_and_outlives_its_crash(probe, tmp_path):
    with serving(tmp_path, "--kernels", probe) as server, contextlib.ExitStack() as devices:
        for url in (server.url, server.socket_url):
            dev = devices.enter_context(htpsim.connect(url))
            with refused("kernel-crashed") as crash:
                run(open_case(dev, "null_store"))
            assert crash.value.finding.history[-1].site.startswith("null_store() probe.c:")
            x, y = filled(dev, [1, 2], "uint8"), room(dev, 2, "uint8")
            run(open_case(dev, "add_one"), [x], [y])
            assert y.read().tolist() == [2, 3]
        pid = run(open_case(dev, "own_pid")).status
        server.process.kill()
        eventually(lambda: not is_running(pid))
        with contextlib.suppress(ConnectionError):
            devices.close()


def test_a_servers_metrics_count_each_finding_once_in_a_call_or_between_calls(probe, tmp_path):
    with serving(tmp_path, "--kernels", probe) as server, htpsim.connect(server.url) as dev:
        with refused("out-of-bounds"):
            run(open_case(dev, "load_past_end"), [dev.alloc(1)], n=1)
        flag = tmp_path / "flag"
        run(open_case(dev, "between_calls"), [filled(dev, list(bytes(flag)), "uint8")])
        flag.touch()
        eventually(lambda: len(dev.findings()) == 2)
        assert [event.call for event in dev.findings()[1].history] == ["alloc", "invoke", "load"]
        metrics = httpx2.get(f"{server.url}/metrics").text
    for rule in ("out-of-bounds", "use-after-free"):
        assert f'htpsim_findings_total{{rule="{rule}"}} 1.0' in metrics
