"""`htpsim explain` takes a code as a log prints it, and puts the likely causes first."""

import pytest
from typer.testing import CliRunner

from htpsim.cli.explain import explain
from htpsim.cli.main import app
from htpsim_device.core.api.aee_codes import AEE_CODES
from htpsim_device.core.reporting.catalogue import INJECTED_FAULT


def explained(topic, status=0):
    result = CliRunner().invoke(app, ["explain", topic], env={"COLUMNS": "200"})
    assert result.exit_code == status, result.output
    return result.output


def test_every_code_is_known_by_its_name_and_by_its_number_on_each_side(capsys):
    assert len(AEE_CODES) == 197
    for name, on_host, on_dsp, meaning in AEE_CODES.values():
        numbers = [hex(value) for value in (on_host, on_dsp) if value is not None]
        for topic in (name, *numbers):
            explain(topic)
            assert f", {name}): {meaning}." in capsys.readouterr().out, topic


@pytest.mark.parametrize(
    ("heading", "spellings"),
    [
        ("46 (0x2e, AEE_EINTERRUPTED)", "46 0x2e 0X2E 0x0000002e 2e 0x2e: einterrupted 0x8000042e"),
        (
            "2147484678 (0x80000406, AEE_EUNABLETOLOAD)",
            "0x80000406 80000406 2147484678 -2147482618 0xffffffff80000406 (0x80000406)",
        ),
        ("6 (0x6, AEE_EUNABLETOLOAD)", "6 0x6 AEE_EUNABLETOLOAD"),
        ("4294967295 (0xffffffff, AEE_EUNKNOWN)", "-1 0xffffffff ffffffff"),
        ("2147485007 (0x8000054f, AEE_EQURTBADASID)", "0x8000054f"),
        ("1002 (0x3ea, QNN_COMMON_ERROR_MEM_ALLOC)", "1002 0x3ea QNN_COMMON_ERROR_MEM_ALLOC"),
    ],
)
def test_a_code_is_read_as_logs_spell_it(heading, spellings):
    for spelling in spellings.split():
        assert explained(spelling).startswith(heading), spelling


def test_an_interrupted_queue_is_explained_by_the_rules_that_report_it():
    """ggml-org/llama.cpp#26123."""
    text = explained("0x2e")
    assert "a call waits on a queue whose session has ended" in text
    assert "does not model" not in text


@pytest.mark.parametrize("topic", ["0x73", "0x80000473", "0x80000400", "0x", "", "9" * 5000])
def test_a_number_that_is_no_code_is_wrong_use(topic):
    assert "neither a rule nor a code" in explained(topic, status=2)


def test_two_codes_with_one_number_are_both_named():
    assert "AEE_ECONNRESET" in explained("0x68")
    assert "AEE_ENORPCMEMORY" in explained("0x68")
    assert "AEE_ECONNRESET" not in explained("0x80000468")


def test_plain_digits_are_decimal_but_may_be_hexadecimal():
    output = explained("72")
    assert output.startswith("72 (0x48, AEE_ENOSUCHMAP)")
    assert "`htpsim explain 0x72` (AEE_ECONNREFUSED)" in output
    assert "hexadecimal" not in explained("0x72") + explained("6")


def test_the_hosts_causes_are_not_given_for_a_code_from_the_dsp():
    assert "bad-argument" in explained("0xe")
    assert "none of its rules gives this code" in explained("0x8000040e")


def test_an_injected_fault_is_the_last_cause():
    for code in {entry.code.value for entry in INJECTED_FAULT.hardware if entry.code}:
        assert explained(hex(code)).split("\n\n")[-1].startswith("injected-fault:")


@pytest.mark.parametrize(
    ("topic", "causes"),
    [
        ("14001", ["could not create the device", "could not load its skel", "target-mismatch"]),
        ("5005", ["could not load the context binary", "more VTCM", "weights cannot be mapped"]),
        ("0x80000406", ["ADSP_LIBRARY_PATH", "module-not-loaded", "injected-fault"]),
        ("1002", ["address-space-exhausted", "extra-session", "injected-fault"]),
        ("0x2c", ["an invoke is given a closed or unknown handle (chraac/llama.cpp#41"]),
    ],
)
def test_a_code_has_its_reported_causes_in_order(topic, causes):
    output = explained(topic)
    positions = [output.index(cause) for cause in causes]
    assert positions == sorted(positions)
