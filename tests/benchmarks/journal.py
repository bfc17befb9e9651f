"""What the journal and its views cost. Each row returns its time and its baseline's, from one run.

`python -m tests.benchmarks.journal` prints them.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import htpsim
from htpsim_device.replay.journal_file import read_journal
from htpsim_device.replay.replayer import replay
from htpsim_server.dashboard.page import report_page
from tests.benchmarks.timing import beside
from tests.dashboard.browsing import chromium
from tests.support import MIB


def journalled_write():
    """Time a write of 64 MiB, including its digest, against NumPy's copy."""
    source, target = np.ones(64 * MIB, np.uint8), np.ones(64 * MIB, np.uint8)
    with htpsim.Device() as dev:
        buffer = dev.alloc(source.nbytes)
        jobs = partial(buffer.write, source), partial(np.copyto, target, source)
        return beside(*jobs, rounds=20)


def _saved(path, buffer_count):
    """Allocate and map buffers on a new device, and save its journal at `path`."""
    with htpsim.Device() as dev:
        session = dev.session()
        for number in range(buffer_count):
            session.map(dev.alloc(4096, name=f"buffer {number}"))
        dev.save_journal(path)
    return path


def replay_of_20_000_calls():
    """Time reading and replaying a journal, against making its calls and saving it."""
    with tempfile.TemporaryDirectory() as folder:
        record = partial(_saved, Path(folder) / "journal.json", 10_000)
        path = record()
        return beside(lambda: replay(read_journal(path)), record, rounds=3)


def report_of_10_000_buffers():
    """Time opening a report of 10,000 mapped buffers in Chromium, against one of 1,000."""

    def open_report(path):
        page.goto(path.as_uri())
        page.locator("#buffers td").first.wait_for()

    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        page, jobs = browser.new_page(), []
        for count in 10_000, 1_000:
            journal, path = _saved(Path(folder) / "j.json", count), Path(folder) / f"{count}.html"
            path.write_text(report_page(read_journal(journal), journal), encoding="utf-8")
            jobs.append(partial(open_report, path))
        return beside(*jobs, rounds=5)


# The most that each ratio may be.
ROWS = {journalled_write: 1.2, replay_of_20_000_calls: 2, report_of_10_000_buffers: 10}

if __name__ == "__main__":
    for row, most in ROWS.items():
        measured_s, baseline_s, *_ = row()
        ratio = measured_s / baseline_s
        verdict = f"{ratio:.2f}×, {'within' if ratio <= most else 'past'} {most:g}×"
        print(f"{row.__name__}: {measured_s:.3g} s against {baseline_s:.3g} s, {verdict}")
