"""Runs the scenarios of the skel in skel/, and finds the lines that they mark."""

import contextlib
import functools
import tempfile
from pathlib import Path

import numpy as np

import htpsim
from htpsim_device.kernels.discovery import load_kernels
from htpsim_device.replay.journal_file import read_journal
from htpsim_device.replay.replayer import replay
from tests.dsp.build import build_skel
from tests.support import KIB, filled, room, rules

SOURCES = sorted((Path(__file__).parent / "skel").glob("*.c"))
X = np.arange(1, 4 * KIB + 1).astype("uint8")


@functools.cache
def skel():
    """Return the skel's kernels. They are read once, so that its debug information is too."""
    return load_kernels([str(build_skel("services", *SOURCES))])


@contextlib.contextmanager
def device(profile="SM8650", **options):
    """Yield a device that has the skel. At the end, its journal must replay."""
    with htpsim.Device(profile, kernels=skel(), max_kernel_seconds=20, **options) as dev:
        yield dev
        assert_replays(dev)


def assert_replays(dev):
    """Require a replay with no skel to make the same findings and figures by itself."""
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        dev.save_journal(file.name)
        replayed = replay(read_journal(Path(file.name)))
    assert replayed.differences == []
    assert rules(replayed.repeated) == rules(dev.findings())
    assert replayed.stats.vtcm == dev.stats().vtcm


class Scenarios:
    """The skel in a new session. A scenario gets `X` as its input, and leaves its output in `y`."""

    def __init__(self, dev):
        self.dev, self.session = dev, dev.session()
        self.kernel = dev.kernel("services", session=self.session)
        self._name, self._numbers = room(dev, 64, "uint8"), room(dev, 4, "int32")
        self._x, self._y = filled(dev, X, "uint8"), room(dev, X.size, "uint8")

    def run(self, *arguments, **options):
        """Return the scenario's status: 0, or the line of the check that failed."""
        return self.invoke(*arguments, **options).status

    def invoke(self, name, a=0, b=0, c=0, *, wrong=False):
        self._name.write(np.frombuffer(name.encode().ljust(64, b"\0"), "uint8"))
        self._numbers.write(np.array([wrong, a, b, c], "int32"))
        return self.kernel.invoke([self._name, self._numbers, self._x], [self._y])

    @property
    def y(self):
        return self._y.read()

    def words(self, count):
        return self.y.view("uint32")[:count].tolist()


def marked(scenario, mark):
    """Return the site of a scenario's line that ends in the comment `mark`, or None."""
    for source in SOURCES:
        lines = source.read_text().splitlines()
        if f"SCENARIO({scenario})" in lines:
            start = lines.index(f"SCENARIO({scenario})")
            numbers = range(start, lines.index("}", start))
            found = (number for number in numbers if f"/* {mark} */" in lines[number])
            return next((f"{source}:{number + 1}" for number in found), None)
    raise LookupError(scenario)


def sites(finding):
    """Return the files and lines in a finding's history. Its own comes last."""
    return [event.site.split("() ")[-1] for event in finding.history if event.site]


def assert_caught(scenarios, name, rule, text, *numbers):
    """Require a scenario to have no finding, and its wrong version one, with the marked lines."""
    dev = scenarios.dev
    assert scenarios.run(name, *numbers) == 0
    assert dev.findings() == []
    with contextlib.suppress(htpsim.RuleBroken):
        assert scenarios.run(name, *numbers, wrong=True) == 0
    [finding] = dev.findings()
    assert (finding.rule, sites(finding)[-1]) == (rule, marked(name, "mistake")), str(finding)
    assert text in finding.detail, finding.detail
    steps = [(event.call, event.site, event.seq) for event in finding.history]
    assert len(set(steps)) == len(steps), str(finding)
    if cause := marked(name, "cause"):
        assert cause in sites(finding)
    return finding
