"""Other people's validators accept htpsim's SARIF, and the manual's workflow."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.gates.commands import ALL_FILES, COPYING, RELEASED, command, read_json, run_frames
from tests.gates.models import save_product
from tests.support import ROOT

pytestmark = [pytest.mark.validators, pytest.mark.usefixtures("own_cache", "project")]
VALIDATORS = ROOT / ".venv" / "validators"


def schema_errors(document):
    import jsonschema_rs

    text = (VALIDATORS / "sarif-2.1.0-rtm.5.json").read_text()
    schema = json.loads(text.replace("{2}]?$", "{2}$"))  # Its pattern for a language has a typo.
    validator = jsonschema_rs.validator_for(schema, validate_formats=True)
    return [error.message for error in validator.iter_errors(document)]


def test_sarif_of_each_command_fits_the_schema():
    save_product("a model.onnx", last="Softsign")
    options = [*ALL_FILES, "--budget=copied_bytes=1", "--budget=weights_bytes=1", "--allow=leak"]
    for write_sarif in (
        lambda: run_frames(COPYING.replace("rpcmem_free(sum)", "rpcmem_free(frame)"), *options),
        lambda: command("run", *options, "false"),
        lambda: command("check", "a model.onnx", *options),
        lambda: command("replay", RELEASED / "journal.json", *options),
    ):
        assert write_sarif().exit_code == 1
        document = read_json("report.sarif")
        assert schema_errors(document) == []
        (run,) = document["runs"]
        described = {rule["id"] for rule in run["tool"]["driver"]["rules"] if rule["help"]["text"]}
        assert described == {result["ruleId"] for result in run["results"]} != set()
    run["results"][0]["level"] = "fatal"
    assert schema_errors(document) != []


def test_the_manuals_workflow_passes_actionlint():
    (workflow,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/gates.md").read_text(), re.DOTALL)
    Path("htpsim.yml").write_text(workflow)
    with_shellcheck = os.environ | {"PATH": f"{VALIDATORS / 'bin'}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["actionlint", "htpsim.yml"], env=with_shellcheck, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
