"""SmolLM2-135M with every layer on the DSP, beside llama.cpp's CPU backend."""

import re

import pytest

from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.replay.replayer import replay
from tests.conformance.llama_cpp.model import QUANTIZATIONS, smollm2
from tests.conformance.llama_cpp.running import PROFILES, unexplained
from tests.conformance.llama_cpp.tokens import STEPS, cpu_steps, htp_steps
from tests.support import MIB

# The backends quantize activations differently, which moves a logit by about this much.
NEAR_TIE = 0.3


def require_same_tokens(on_dsp, on_cpu):
    assert len(on_dsp) == len(on_cpu)
    for ours, theirs in zip(on_dsp, on_cpu, strict=True):
        assert ours.best == theirs.best or (ours.best == theirs.second and theirs.lead < NEAR_TIE)


@pytest.mark.parametrize("architecture", PROFILES)
@pytest.mark.parametrize("quantization", QUANTIZATIONS)
def test_greedy_tokens_equal_the_cpus(quantization, architecture):
    on_cpu = cpu_steps(quantization)
    fed = [step.best for step in on_cpu]
    on_dsp, outcome = htp_steps(quantization, fed, architecture=architecture)
    assert (outcome.report.exit_status, unexplained(outcome.report)) == (0, [])
    assert "offloaded 31/31 layers" in outcome.log
    require_same_tokens(on_dsp, on_cpu)

    stats = outcome.report.stats
    weights_bytes = (
        float(re.search(r"HTP0 model buffer size = *([\d.]+) MiB", outcome.log)[1]) * MIB
    )
    mapped_bytes = sum(map(int, re.findall(r"mmap : fd \d+ base \w+ size (\d+)", outcome.log)))
    assert weights_bytes > 0.9 * smollm2(quantization).stat().st_size
    assert mapped_bytes < stats.zero_copy_bytes < mapped_bytes + 64 * MIB  # With the packets' own.
    assert stats.vtcm.peak_bytes == 8 * MIB
    # Every weight goes through VTCM once for each step.
    assert stats.dma_bytes == pytest.approx(STEPS * weights_bytes, rel=0.15)
    same = sum(ours.best == theirs.best for ours, theirs in zip(on_dsp, on_cpu, strict=True))
    print(
        f"{quantization} on {architecture}: {same} of {STEPS} tokens equal;",
        f"{stats.zero_copy_bytes / MIB:.0f} MiB shared, {stats.dma_bytes / MIB:.0f} MiB by DMA",
    )


def test_two_sessions_take_vtcm_from_each_other_and_both_finish(tmp_path):
    """Each session has half of the layers, and wants all of VTCM for each token."""
    on_cpu, journal = cpu_steps("Q4_0"), tmp_path / "journal.json"
    on_dsp, outcome = htp_steps(
        "Q4_0",
        [step.best for step in on_cpu],
        "HTP0,HTP1",
        options=["--journal", journal],
        GGML_HEXAGON_DEVICES="2",
    )
    assert (outcome.report.exit_status, unexplained(outcome.report)) == (0, [])
    require_same_tokens(on_dsp, on_cpu)
    saved = SavedJournal.model_validate_json(journal.read_text())
    assert replay(saved).differences == []
    releases = [each for each in saved.calls if each.learned.get("asked_by_callback")]
    assert len({each.request["dsp_process"] for each in releases}) == 2
    print(f"{len(releases)} releases of VTCM were asked for by callback")
