import tomllib

import pytest

import htpsim
from htpsim_device.profiles.files import builtin_profiles, find_profile, read_profile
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
    ],
)
def test_a_profile_is_found_by_model_or_marketing_name(name, model):
    assert find_profile(name).model == model


def test_an_unknown_profile_gets_the_nearest_names(make_device):
    with pytest.raises(htpsim.InvalidRequest, match=r"nearest are .*SM8650"):
        make_device("SM865O")


def test_every_value_has_a_source():
    assert len(builtin_profiles()) == 21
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


@pytest.mark.parametrize("value", ["[" * 5000, "9" * 5000], ids=["deep", "long"])
def test_what_overwhelms_the_parser_is_refused(tmp_path, value):
    (path := tmp_path / "chip.toml").write_text(f"version = {value}")
    with pytest.raises(htpsim.InvalidRequest, match="not valid TOML"):
        htpsim.Device(str(path))
