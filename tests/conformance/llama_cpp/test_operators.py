"""llama.cpp's own test of its backend's operators against the CPU's."""

from collections import Counter

import pytest

from tests.conformance.llama_cpp.operators import SIZE_CLASSES, accepted_cases, run_cases, sample
from tests.conformance.llama_cpp.running import PROFILES, unexplained


def known_cause(case, architecture):
    """Say why llama.cpp's own arithmetic misses the test's limit, of 1e-7 in mean squared error."""
    if case.operator == "DIV" and "type=f16" in case.parameters and architecture == "v73":
        return "before v79, it multiplies by a reciprocal that is cut to 10 bits"
    if case.operator == "GATED_DELTA_NET":
        return "its HMX path rounds the running sum of the gates to half precision"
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
    assert [finding for each in outcomes for finding in unexplained(each.report)] == []
    assert {case.operator for case in ran} == operators
    assert len(failed) <= 0.01 * len(ran)

    # Without HMX the same cases pass, so nothing else in that operator is wrong.
    chunked = [case for case in failed if case.operator == "GATED_DELTA_NET"]
    results, _ = run_cases(chunked, architecture, GGML_HEXAGON_GDN_SELECT="1")
    assert set(results.values()) <= {"OK"}
