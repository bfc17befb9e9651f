"""A program that uses ONNX Runtime's QNN provider: `python scenarios.py SCENARIO...`.

It runs in the folder of the models, knows nothing of htpsim, and checks what it gets itself. A
comment `finds:` lists the findings that must name that line.
"""

# fmt: off
import contextlib
import ctypes
import gc
import os
import re
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnxruntime import InferenceSession as Session

QNN, CPU = "QNNExecutionProvider", "CPUExecutionProvider"
X = np.array([-1, 0.5, 0, 1], np.float32)
ROW = np.resize(X, (1, 1024))
SHARE = {"ep.share_ep_contexts": "1"}
ort.set_default_logger_severity(4)


def qnn(config=None, **provider_options):
    """Return the keywords of a session on QNN that reports its errors."""
    options = ort.SessionOptions()
    for key, value in (config or {}).items():
        options.add_session_config_entry(key, value)
    providers = [(QNN, {"backend_path": "libQnnHtp.so", **provider_options}), CPU]
    return {"sess_options": options, "providers": providers, "enable_fallback": 0}


def compiling(path, config=None, **provider_options):
    keys = {"ep.context_enable": "1", "ep.context_file_path": path}
    return qnn(keys | (config or {}), **provider_options)


def on_cpu(model, **inputs):
    return Session(model, providers=[CPU]).run(None, inputs)[0]


def shared_memory():
    kind = ort.OrtAllocatorType.ORT_DEVICE_ALLOCATOR
    return ort.OrtMemoryInfo("QnnHtpShared", kind, 0, ort.OrtMemType.CPU)


def shared(values):
    make = ort.OrtValue.ortvalue_from_shape_and_type
    tensor = make(values.shape, values.dtype.type, memory_info=shared_memory())
    tensor.numpy()[...] = values
    return tensor


def bound(session, y, **inputs):
    binding = session.io_binding()
    for name, tensor in inputs.items():
        binding.bind_ortvalue_input(name, tensor)
    binding.bind_ortvalue_output("y", y)
    return binding


def negate(session, x, y):
    session.run_with_iobinding(bound(session, y, x=x))


@contextlib.contextmanager
def failing(pattern):
    try:
        yield
    except Exception as error:
        if not re.search(pattern, str(error), re.DOTALL):
            raise
    else:
        raise AssertionError(f"no error matched {pattern!r}")


def plain_tensors_are_copied():
    session = Session("neg.onnx", providers=[QNN])
    assert session.get_providers() == [QNN, CPU]
    for step in range(100):
        (y,) = session.run(None, {"x": X + step})  # finds: hidden-copy
        assert (y == -X - step).all()


def provider_options_may_come_apart():
    with failing("bad-argument.*vtcm_mb"):
        Session("neg.onnx", None, [QNN], [{"vtcm_mb": "x"}], enable_fallback=0)  # finds: bad-argument


def malformed_providers_get_onnxruntimes_own_errors():
    options = {"backend_path": "QnnHtp.dll"}
    with failing("should be the same length"):
        Session("neg.onnx", None, [QNN, CPU], [options], enable_fallback=0)
    with failing("'provider_options' should be a sequence"):
        Session("neg.onnx", None, [QNN], options, enable_fallback=0)
    with failing("must be either strings or"):
        Session("neg.onnx", None, [(QNN, None)], enable_fallback=0)
    assert Session("neg.onnx", None, [QNN, CPU], [options]).get_providers() == [CPU]


def a_session_on_qnn_does_not_change_what_is_available():
    Session("neg.onnx", **qnn())
    assert QNN not in set(ort.get_available_providers())


def other_options_are_accepted():
    session = Session("neg.onnx", **qnn(htp_performance_mode="burst", soc_model="SM8550"))
    session.set_ep_dynamic_options({"ep.dynamic.workload_type": "Efficient"})


def the_plugin_may_be_registered():
    import onnxruntime_qnn

    for name in (QNN, "own_name"):
        ort.register_execution_provider_library(name, onnxruntime_qnn.get_library_path())
        options = ort.SessionOptions()
        devices = [each for each in ort.get_ep_devices() if each.ep_name == name]
        options.add_provider_for_devices(devices, {"vtcm_mb": "64"})
        with failing("5005"):
            Session("neg.onnx", options, enable_fallback=0)  # finds: target-mismatch


def the_provider_may_be_added_by_name():
    options = ort.SessionOptions()
    options.add_provider("QNN", {"backend_type": "htp"})
    Session("neg.onnx", options).run(None, {"x": X})  # finds: hidden-copy


def only_sessions_that_ask_for_qnn_get_it():
    assert QNN in ort.get_available_providers()
    options = ort.SessionOptions()
    with failing("5005"):
        Session("neg.onnx", options, [(QNN, {"vtcm_mb": 64})], enable_fallback=0)  # finds: target-mismatch
    assert Session("neg.onnx", options, [QNN]).get_providers() == [QNN, CPU]
    for providers in (None, [CPU], [CPU, QNN]):
        assert Session("neg.onnx", options, providers).get_providers() == [CPU]


def another_backend_is_not_checked():
    session = Session("neg.onnx", **qnn(backend_path="C:\\QnnGpu.dll"))  # finds: unsupported-call
    assert (session.run(None, {"x": X})[0] == -X).all()


def the_cpu_runs_what_htp_cannot():
    session = Session("split.onnx", **qnn())  # finds: cpu-fallback
    (y,) = session.run(None, {"x": X})  # finds: hidden-copy hidden-copy
    assert (y == on_cpu("split.onnx", x=X)).all()


def two_models_on_one_line_keep_their_findings_apart():
    for model in ("split.onnx", "branch.onnx", "split.onnx"):
        Session(model, **qnn())  # finds: cpu-fallback cpu-fallback


def fallback_may_be_forbidden():
    keywords = qnn({"session.disable_cpu_ep_fallback": "1"}) | {"providers": [QNN]}
    with failing("Acos.*3110"):
        Session("split.onnx", **keywords)  # finds: unsupported-op


def named_sizes_leave_every_node_on_the_cpu():
    """microsoft/onnxruntime#22439 and #22066."""
    session = Session("named_sizes.onnx", **qnn())  # finds: cpu-fallback dynamic-shape-unsupported
    session.run(None, {"x": np.ones((1, 8, 2, 2), np.float32)})


def functions_and_branches_give_the_cpus_results():
    (y,) = Session("function.onnx", **qnn()).run(None, {"x": X})  # finds: hidden-copy
    assert (y == 2 * X).all()
    session, inputs = Session("branch.onnx", **qnn()), {"x": X, "flag": np.array(True)}  # finds: cpu-fallback
    (y,) = session.run(None, inputs)  # finds: hidden-copy hidden-copy
    assert (y == on_cpu("branch.onnx", **inputs)).all()


def weights_may_be_external_or_in_memory():
    for model in ("external.onnx", Path("product.onnx").read_bytes()):
        (y,) = Session(model, **qnn()).run(None, {"x": ROW})  # finds: hidden-copy hidden-copy
        assert (y == on_cpu("product.onnx", x=ROW)).all()


def a_partition_of_2_gib_is_refused():
    with failing("2147483648 bytes of weights"):
        Session("too_large.onnx", **qnn())


def quantization_at_the_edges_goes_to_the_cpu():
    (y,) = Session("quantized.onnx", **qnn()).run(None, {"x": X})  # finds: hidden-copy
    assert (y == on_cpu("quantized.onnx", x=X)).all()


def quantization_at_the_edges_may_stay_on_htp():
    session, y = Session("quantized.onnx", **qnn(offload_graph_io_quantization="0")), shared(X)
    session.run_with_iobinding(bound(session, y, x=shared(X)))
    assert (y.numpy() == on_cpu("quantized.onnx", x=X)).all()


def a_newer_target_does_not_load():
    with failing("14001"):
        Session("neg.onnx", **qnn(htp_arch="79"))  # finds: target-mismatch


def an_operator_may_fail():
    session = Session("gather.onnx", **qnn())
    with failing("graph-failed.*out of data bounds"):
        session.run(None, {"x": X, "at": np.array([9], np.int32)})  # finds: hidden-copy graph-failed


def a_shape_may_differ_from_the_compiled_one():
    """onnxruntime/onnxruntime-qnn#160."""
    session = Session("misdeclared.onnx", **qnn())  # finds: cpu-fallback
    with failing("axis 0 is 128, not 1"):
        session.run(None, {"x": np.arange(128, dtype=np.float32)})  # finds: tensor-mismatch


def a_constant_of_the_wrong_size_never_reaches_the_device():
    """microsoft/onnxruntime#26993."""
    with failing("size"):
        Session("short_constant.onnx", **qnn())


def float16_overflows():
    """onnxruntime/onnxruntime-qnn#686."""
    x = {"x": np.full((1, 8, 1, 1), 200, np.float32)}
    (y,) = Session("conv.onnx", **qnn()).run(None, x)  # finds: hidden-copy
    assert (y == 160_000).all()
    session = Session("conv.onnx", **qnn(enable_htp_fp16_precision="1"))
    (y,) = session.run(None, x)  # finds: hidden-copy fp16-overflow
    assert np.isinf(y).all()


def a_mask_is_no_overflow():
    session = Session("masked.onnx", **qnn(enable_htp_fp16_precision="1"))
    (y,) = session.run(None, {"x": np.zeros(1024, np.float32)})  # finds: hidden-copy
    assert set(y) == {0, -65504}


def shared_tensors_serve_several_sessions():
    first, second = Session("neg.onnx", **qnn()), Session("neg.onnx", **qnn())
    x, between, y = shared(X), shared(X), shared(0 * X)
    for _ in range(3):
        negate(first, x, between)
        negate(second, between, y)
    assert (y.numpy() == X).all()
    del first, x  # One goes before its tensors, and one after a tensor of its own.
    del between, second


def one_plain_input_among_shared_ones_is_copied():
    """onnxruntime/onnxruntime-qnn#656."""
    session, y = Session("add.onnx", **qnn(enable_htp_shared_memory_allocator="1")), shared(X)
    binding = bound(session, y, x=shared(X), z=ort.OrtValue.ortvalue_from_numpy(X))
    session.run_with_iobinding(binding)  # finds: hidden-copy
    assert (y.numpy() == 2 * X).all()


def an_output_over_an_input_only_warns():
    session, x = Session("neg.onnx", **qnn()), shared(X)
    session.run_with_iobinding(bound(session, x, x=x))  # finds: overlapping-bindings
    assert (x.numpy() == -X).all()


def threads_run_at_once():
    common = Session("neg.onnx", **qnn())

    def work(number):
        x, y = shared(X + number), shared(X)
        for session in [common, Session("neg.onnx", **qnn())] * 20:
            negate(session, x, y)
            assert (y.numpy() == -X - number).all()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


def a_forked_child_cannot_use_its_parents_session():
    keywords = qnn()
    keywords["sess_options"].intra_op_num_threads = 1
    session, x, y = Session("neg.onnx", **keywords), shared(X), shared(X)
    if (child := os.fork()) == 0:
        status = 1
        with contextlib.suppress(BaseException):
            with failing("wrong-process"):
                session.run(None, {"x": X})  # finds: wrong-process
            status = 0
        os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    negate(session, x, y)


def a_tensor_may_leak():
    session, make = Session("neg.onnx", **qnn()), ort.OrtValue.ortvalue_from_shape_and_type
    tensor = make([4], np.float32, memory_info=shared_memory())  # finds: leak
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(tensor))
    negate(session, tensor, shared(X))


def a_binary_gives_placeholders():
    for _ in range(2):
        session, y = Session("embedded.onnx", **qnn()), shared(X)  # finds: unsupported-call
        negate(session, shared(X), y)
        assert not y.numpy().any()


def a_binary_must_be_beside_its_model():
    for model in ("no_binary.onnx", "outside.onnx"):
        with failing("no context binary"):
            Session(model, **qnn())  # finds: bad-argument bad-argument


def a_binary_for_a_newer_chip_does_not_load():
    with failing("v79.*14001"):
        Session("newer.onnx", **qnn())  # finds: target-mismatch


def too_many_sessions_fill_the_address_space():
    session = Session("large.onnx", **qnn())
    with failing("1002"):
        Session("large.onnx", **qnn())  # finds: address-space-exhausted
    del session
    Session("large.onnx", **qnn())


def the_runtimes_own_memory_may_not_fit():
    """microsoft/onnxruntime#25696."""
    sessions = Session("nearly_all.onnx", **qnn()), Session("huge_io.onnx", **qnn())
    with failing("address-space-exhausted.*staging"):
        sessions[1].run(None, {"x": np.zeros(35 * 2**20, np.float32)})  # finds: address-space-exhausted


def sessions_share_a_binary_until_told_to_stop():
    keywords = [qnn(SHARE), qnn(SHARE | {"ep.stop_share_ep_contexts": "1"})]
    sessions = [Session(f"graph_{index}.onnx", **keywords[index]) for index in range(2)]
    with failing("1002"):
        Session("graph_2.onnx", **qnn(SHARE))  # finds: address-space-exhausted
    del sessions[0]
    with failing("1002"):  # The other session keeps the context.
        Session("graph_2.onnx", **qnn())  # finds: address-space-exhausted


def graphs_that_reuse_their_io_must_say_so():
    """onnxruntime/onnxruntime-qnn#752."""
    models = [f"graph_{index}.onnx" for index in range(6)]
    sessions = [Session(each, **qnn(SHARE)) for each in models]  # finds: io-overestimated
    sessions.clear()
    sessions += [Session(each, **qnn(SHARE, htp_reused_io_limit_mb="400")) for each in models]


def a_models_binaries_share_the_largest_spill_fill():
    """Apart, their 1.5 GiB and 2.5 GiB would not fit."""
    session = Session("two_binaries.onnx", **qnn())
    session.run(None, {"x": X})  # finds: hidden-copy hidden-copy hidden-copy


def the_first_context_sizes_a_spill_fill_group():
    """onnxruntime/onnxruntime-qnn#328."""
    sessions = [Session("needs_32.onnx", **qnn(htp_share_resource_optimization="1"))]
    with failing("96 MiB"):
        Session("needs_96.onnx", **qnn(htp_share_resource_optimization="1"))  # finds: spill-fill-too-small
    sessions.clear()
    for model in ("needs_96.onnx", "needs_32.onnx"):
        sessions.append(Session(model, **qnn(enable_vtcm_backup_buffer_sharing="1")))


def a_compiled_model_gives_real_results():
    for embed_mode in "01":
        path = f"split_ctx_{embed_mode}.onnx"
        config = {"ep.context_embed_mode": embed_mode, "ep.context_node_name_prefix": "own_"}
        Session("split.onnx", **compiling(path, config))  # finds: cpu-fallback
        session = Session(path, **qnn())  # finds: cpu-fallback cpu-fallback
        (y,) = session.run(None, {"x": X})  # finds: hidden-copy hidden-copy hidden-copy hidden-copy
        assert (y == on_cpu("split.onnx", x=X)).all()


def the_model_compiler_works_too():
    options = ort.SessionOptions()
    options.add_provider("QNN", {})
    compiled = ort.ModelCompiler(options, "product.onnx", True).compile_to_bytes()
    (y,) = Session(compiled, **qnn()).run(None, {"x": ROW})  # finds: hidden-copy
    assert (y == on_cpu("product.onnx", x=ROW)).all()


def a_compiled_model_may_state_its_spill_fill():
    Session("spills.onnx", **compiling("unstated.onnx"))
    Session("spills.onnx", **compiling("stated.onnx", enable_htp_spill_fill_buffer="1"))
    Session("stated.onnx", **qnn())


def a_compiled_model_that_is_cut_off_says_so():
    Session("product.onnx", **compiling("cut.onnx"))
    os.truncate("cut_htpsim_0.bin", 1000)
    with failing("cut_htpsim_0.bin' is cut off"):
        Session("cut.onnx", **qnn())


def with_faults_each_error_has_its_code():
    with failing("injected-fault.*1002"):
        Session("neg.onnx", **qnn())  # finds: injected-fault
    session, make = Session("neg.onnx", **qnn()), ort.OrtValue.ortvalue_from_shape_and_type
    with failing("injected-fault"):
        make([4], np.float32, memory_info=shared_memory())  # finds: injected-fault
    y = shared(X)
    binding = bound(session, y, x=shared(X))
    with failing("injected-fault.*8003"):
        session.run_with_iobinding(binding)  # finds: injected-fault
    with failing("injected-fault.*6001"):
        session.run_with_iobinding(binding)  # finds: injected-fault
    session.run_with_iobinding(binding)
    assert (y.numpy() == -X).all()


def with_faults_a_restart_lasts_until_the_session_is_made_again():
    """onnxruntime/onnxruntime-qnn#459."""
    session, x, y = Session("neg.onnx", **qnn()), shared(X), shared(X)
    with failing("SSR detected.*1007"):
        session.run_with_iobinding(bound(session, y, x=x))  # finds: stale-after-restart
    with failing("1007"):
        session.run_with_iobinding(bound(session, y, x=x))  # finds: stale-after-restart
    negate(Session("neg.onnx", **qnn()), x, y)
    assert (y.numpy() == -X).all()


def with_little_room_compiled_models_share_equal_weights():
    """Each has 2 MiB of weights, and there are 5 MiB of address space."""
    sessions = [Session("product.onnx", **compiling(f"shared_{n}.onnx", SHARE)) for n in range(3)]
    sessions.clear()
    sessions += [Session(f"shared_{n}.onnx", **qnn(SHARE)) for n in range(3)]
    sessions.append(Session("other_product.onnx", **compiling("other.onnx", SHARE)))
    with failing("1002"):
        Session("shared_0.onnx", **qnn())  # finds: address-space-exhausted


def with_little_room_a_compiled_model_keeps_its_target():
    with failing("5005"):
        Session("for_8_mib.onnx", **qnn())  # finds: target-mismatch


def a_model_is_compiled_for_8_mib():
    Session("neg.onnx", **compiling("for_8_mib.onnx", vtcm_mb="8"))


if __name__ == "__main__":
    for scenario in sys.argv[1:]:
        try:
            globals()[scenario]()
            Path(f"{scenario}.outcome").write_text("passed")
        except Exception:
            Path(f"{scenario}.outcome").write_text(traceback.format_exc())
        gc.collect()
