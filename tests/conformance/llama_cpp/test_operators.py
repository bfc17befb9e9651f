"""llama.cpp's own test of its backend's operators against the CPU's."""

from collections import Counter

import pytest

from tests.conformance.llama_cpp.operators import SIZE_CLASSES, accepted_cases, run_cases, sample
from tests.conformance.llama_cpp.running import PROFILES, unexplained


def known_cause(case, architecture):
    """Say which fault of llama.cpp's own makes a case fail, if it has one."""
    if case.operator == "DIV" and "type=f16" in case.parameters and architecture == "v73":
        return "before v79, it multiplies by a reciprocal that is cut to 10 bits"
    if case.operator == "GATED_DELTA_NET":
        return "its HMX path rounds the running sum of the gates to half precision"
    if case.operator == "FLASH_ATTN_EXT" and "q_head_padding=0" not in case.parameters:
        return "its HMX path copies the rows of Q as if they had no padding"
    if case.operator == "FLASH_ATTN_EXT" and not case.parameters.endswith("mask_heads=1"):
        return "its HMX path fetches the next block of a mask over the one that it is reading"
    return None


@pytest.mark.parametrize("architecture", PROFILES)
def test_at_least_99_percent_of_the_cases_pass(architecture):
    accepted = accepted_cases(architecture)
    results, outcomes = run_cases(sample(accepted), architecture)
    # The backend accepts the rest, but not an operator that feeds them, or the CPU does not.
    ran = {case: result for case, result in results.items() if result != "not supported"}
    failed = {case: result for case, result in ran.items() if result != "OK"}
    too_large = sum(case.size > SIZE_CLASSES[-1].most for case in accepted)
    operators = {case.operator for case in accepted}
    print(
        f"{architecture}: {len(accepted)} cases of {len(operators)} operators are accepted,",
        f"{too_large} are too large, {len(results)} are sampled, {len(ran)} ran, and these failed:",
        dict(Counter(case.operator for case in failed)),
    )

    unknown = {
        str(case): result
        for case, result in failed.items()
        if result != "FAIL" or not known_cause(case, architecture)
    }
    assert unknown == {}
    findings = [finding for each in outcomes for finding in unexplained(each.report)]
    assert not findings, "\n\n".join(findings)  # In full, since a race may not show again.
    assert {case.operator for case in ran} == operators
    assert len(failed) <= 0.01 * len(ran)

    # Without HMX the same cases pass, so nothing else in those operators is wrong.
    on_hmx = [case for case in failed if "HMX" in known_cause(case, architecture)]
    without_hmx = {"GGML_HEXAGON_GDN_SELECT": "1", "GGML_HEXAGON_FA_SELECT": "1"}
    results, _ = run_cases(on_hmx, architecture, **without_hmx)
    assert set(results.values()) <= {"OK"}
