import random

from tests.device.qnn import node_cases

SAMPLE = 150


def test_a_sample_of_onnxs_operator_tests_passes_with_every_input_registered():
    cases = sorted(filter(node_cases.has_numpy_types, node_cases.all_cases()), key=lambda c: c.name)
    sample = list(filter(node_cases.passes_on_onnx_runtime, random.Random(0).sample(cases, SAMPLE)))
    assert len(sample) > SAMPLE / 2
    for case in sample:
        try:
            node_cases.run_through_htpsim(case)
        except Exception as error:
            error.add_note(case.name)
            raise
