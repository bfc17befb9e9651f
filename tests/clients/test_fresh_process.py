"""What only a new process shows, because in a used one earlier calls have built every model."""

from tests.support import run_python, unary


def test_a_journal_with_a_built_graph_replays(local, tmp_path):
    unary(local.context())
    local.save_journal(tmp_path / "journal.json")
    output = run_python("-m", "htpsim", "replay", tmp_path / "journal.json")
    assert output.endswith("That agrees with the journal.\n")


def test_a_model_that_was_made_as_anothers_field_can_be_serialized_alone():
    script = """
from pydantic_core import to_json
from htpsim_device.qnn.graphs.calls import Load
port = {"name": "x", "dtype": "int8", "shape": [], "quantization": {"scale": 1, "offset": 0}}
load = Load(context="context-1", inputs=[], outputs=[port], weights_bytes=0)
print(to_json({"any": load.outputs[0].quantization}).decode())
"""
    assert run_python("-c", script) == '{"any":{"scale":1.0,"offset":0}}\n'
