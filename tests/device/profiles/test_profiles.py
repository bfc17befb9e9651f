import tomllib
from pathlib import Path

import httpx2
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import htpsim
from htpsim_device.profiles.files import builtin_profiles, find_profile, read_profile
from htpsim_device.profiles.operator_names import known_operators
from htpsim_device.replay.journal_file import read_journal
from htpsim_device.replay.replayer import replay
from tests.support import MIB, ROOT

# Format version 1, as users have it on disk. It must open in every later release.
VERSION_1 = """\
version = 1
model = "devkit"
names = ["Dev kit é"]
extends = "8 gen 2"

[settings]
vtcm_bytes = 4_194_304
io_coherent = { value = false, source = "our bring-up notes" }
"""


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("sm8650", "SM8650"),
        ("SNAPDRAGON 8 GEN 3", "SM8650"),
        ("8 Gen 1", "SM8450"),
        ("8+ Gen 1", "SM8475"),
        ("888+", "SM8350"),
        ("x elite", "SC8380XP"),
        ("X2 Elite", "SC8480XP"),
        ("8s gen 3", "SM8635"),
        ("7 Plus Gen 3", "SM7675"),
        ("qcs6490", "QCM6490"),
        ("SA8775P", "SA8775"),
    ],
)
def test_a_profile_is_found_by_model_or_marketing_name(name, model):
    assert find_profile(name).model == model


def test_an_unknown_profile_gets_the_nearest_names(make_device):
    with pytest.raises(htpsim.InvalidRequest, match=r"nearest are .*SM8650"):
        make_device("SM865O")


def test_every_name_finds_its_own_chip():
    for profile in builtin_profiles():
        assert all(find_profile(name) is profile for name in (profile.model, *profile.names))


@pytest.mark.parametrize(
    ("model", "arch", "soc_model", "vtcm_mib", "fp16"),
    [
        ("SC8480XP", "v81", 88, 8, True),
        ("SM8635", "v73", 68, 4, False),
        ("SM7675", "v73", 70, 4, False),
        ("QCS8300", "v75", 82, 8, True),
        ("QCS9075", "v73", 77, 8, True),
        ("SAR2230P", "v81", 95, 4, False),
        ("SSG2115P", "v73", 46, 2, False),
        ("SSG2125P", "v73", 58, 2, False),
        ("SW6100", "v81", 96, 4, False),
        ("SXR1230P", "v73", 45, 2, False),
    ],
)
def test_a_chip_has_what_its_sources_say(model, arch, soc_model, vtcm_mib, fp16):
    chip = find_profile(model).settings
    assert (chip.arch, chip.soc_model, chip.vtcm_bytes) == (arch, soc_model, vtcm_mib * MIB)
    assert ("fp16" in chip.features) == fp16


def test_every_value_has_a_source():
    assert len(builtin_profiles()) == 42
    for profile in builtin_profiles():
        assert all(profile.sources[key] for key, _ in profile.settings)


def test_no_built_in_file_leaves_a_source_to_the_default():
    paths = list((ROOT / "device" / "htpsim_device" / "profiles").rglob("*.toml"))
    assert len(paths) == len(builtin_profiles()) + 1  # With the defaults.
    for path in paths:
        for key, entry in tomllib.loads(path.read_text())["settings"].items():
            assert "source" in entry, f"{key} in {path.name}"


@pytest.mark.parametrize(
    "saved", [VERSION_1, "\ufeff" + VERSION_1.replace("\n", "\r\n")], ids=["unix", "notepad"]
)
def test_a_users_file_extends_a_profile(make_device, tmp_path, saved):
    path = tmp_path / "devkit.toml"
    path.write_bytes(saved.encode())
    chip = make_device(path).capabilities()
    assert (chip.profile, chip.arch, chip.vtcm_bytes) == ("devkit", "v73", 4 * MIB)
    sources = read_profile(path).sources
    assert (sources["vtcm_bytes"], sources["io_coherent"]) == ("assumed", "our bring-up notes")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 2", "format version is 2"),
        ("version = 1", 'version = "1"', "a number without quotes"),
        ("version = 1", "", "add `version = 1`"),
        ("vtcm_bytes", "vtcm_byte", "nearest is 'vtcm_bytes'"),
        ("4_194_304", "-1", "'vtcm_bytes'"),
        ("[settings]", "", r"under a line `\[settings\]`"),
        ("[settings]", "[settings", "line 6"),
        ("8 gen 2", "9 gen 9", "unknown profile"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    path = tmp_path / "devkit.toml"
    path.write_text(VERSION_1.replace(old, new), encoding="utf-8")
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        htpsim.Device(path)


def test_overrides_change_settings_and_are_checked(make_device):
    assert make_device(driver="mainline").capabilities().driver == "mainline"
    with pytest.raises(htpsim.InvalidRequest, match="unknown setting 'drivr'"):
        make_device(drivr="mainline")


@pytest.mark.parametrize("setting", ["operators", "dynamic_operators"])
@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("Softmx", "Softmax"),
        ("relu", "Relu"),
        ("Conv ", "Conv"),
        ("MatMulNbits", "MatMulNBits"),
        ("com.microsoft.QuickGelu", "QuickGelu"),
    ],
)
def test_a_misspelt_operator_in_a_file_is_refused(tmp_path, setting, name, meant):
    path = tmp_path / "devkit.toml"
    path.write_text(f'{VERSION_1}{setting} = ["Add", "{name}"]', encoding="utf-8")
    cause = f"devkit.toml.*'{setting}' .* '{name}'; the nearest is '{meant}'"
    with pytest.raises(htpsim.InvalidRequest, match=cause):
        read_profile(path)


def test_a_misspelt_operator_in_overrides_is_refused(make_device):
    with pytest.raises(htpsim.InvalidRequest, match="the nearest is 'Softmax'"):
        make_device(operators=["Softmx"])


def test_a_misspelt_operator_in_a_whole_profile_is_refused(server):
    profile = find_profile("SM8650").model_dump(mode="json")
    profile["settings"]["operators"] = ["Softmx"]
    reply = httpx2.post(f"{server.url}/v1/devices", json={"profile": profile})
    assert reply.is_client_error
    assert "the nearest is 'Softmax'" in reply.text


def test_any_operator_that_a_model_can_hold_may_be_listed(make_device):
    names = ("NonZero", "Upsample", "GroupQueryAttention", "com.example.MyOp")
    assert make_device(operators=names).capabilities().operators == names


def test_the_known_operators_include_all_of_onnx_and_onnx_runtime():
    schemas = [*onnx.defs.get_all_schemas_with_history(), *get_all_operator_schema()]
    names = {schema.name for schema in schemas if schema.domain in ("", "com.microsoft")}
    assert names - known_operators() == set()


def test_a_journal_that_was_saved_with_a_misspelt_operator_still_replays():
    """Never save this file again: the first release wrote it, and accepted any name."""
    journal = read_journal(Path(__file__).with_name("misspelt-operator-version-1.json"))
    assert journal.settings["operators"] == ["Neg", "Softmx"]
    assert replay(journal).differences == []


@pytest.mark.parametrize("value", ["[" * 5000, "9" * 5000], ids=["deep", "long"])
def test_what_overwhelms_the_parser_is_refused(tmp_path, value):
    (path := tmp_path / "chip.toml").write_text(f"version = {value}")
    with pytest.raises(htpsim.InvalidRequest, match="not valid TOML"):
        htpsim.Device(str(path))
