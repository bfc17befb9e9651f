"""The skels of these tests, and how their cases are run."""

from pathlib import Path

from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.replay.replayer import replay
from tests.dsp.build import build_skel

PROBE = Path(__file__).with_name("probe.c")


def probe_skel():
    return build_skel("probe", PROBE)


def plain_skel():
    return build_skel("plain", PROBE.with_name("plain.c"))


def line_of(name):
    """Return `file:line` of the line of probe.c that is marked with this name."""
    lines = enumerate(PROBE.read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if f"/* here: {name} */" in line)
    return f"{PROBE}:{number}"


def open_case(dev, case, **options):
    return dev.kernel("probe", params={"case": case}, **options)


def run(kernel, inputs=(), outputs=(), n=0):
    return kernel.invoke(inputs, outputs, method=2 + n)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def place_of(finding):
    """Return `file:line` of the last event of a finding, without its function."""
    return finding.history[-1].site.partition("() ")[2]


def replayed(dev, folder):
    """Save a device's journal, check that it replays with no skel, and return the replay."""
    dev.save_journal(folder / "journal.json")
    result = replay(SavedJournal.model_validate_json((folder / "journal.json").read_bytes()))
    assert result.differences == []
    return result
