"""Repeats a journal's calls, and compares what happens with what was recorded."""

import contextlib
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from htpsim_device.control.calls import GetStats, Reset, Stats
from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.errors import DeviceError, InvalidRequest
from htpsim_device.core.reporting.catalogue import RULES
from htpsim_device.core.reporting.findings import Finding
from htpsim_device.core.reporting.format import join_words, plural
from htpsim_device.core.reporting.journal import JournalEntry
from htpsim_device.fastrpc.calls import AddressSpaceUse
from htpsim_device.kernels.definition import KernelDefinition
from htpsim_device.memory.calls import View
from htpsim_device.replay.device import ReplayDevice
from htpsim_device.replay.migration import migrated
from htpsim_device.replay.rebuild_call import REPEATABLE
from htpsim_device.replay.recorded_call import RULES_OF_CONTENTS, RecordedCall
from htpsim_device.vtcm.calls import VtcmUse

_ERRORS_OF_A_DAMAGED_ENTRY = (
    AssertionError,
    AttributeError,
    LookupError,
    MemoryError,
    TypeError,
    ValueError,
    struct.error,
)
_Cause = tuple[str, tuple[str, ...], bool]


@dataclass(frozen=True)
class Replayed:
    """The outcome of a replay."""

    repeated: list[Finding]  # What the replay itself found.
    trusted: list[Finding]  # Taken from the journal, since finding them needs the data.
    unchecked: dict[str, list[JournalEntry]]  # In words, with the calls that it concerns.
    differences: list[str]  # Between the journal and the replay. The first is the likely cause.
    stats: Stats  # Of the replay's own device, at the end.


def replay(journal: SavedJournal, kernels: Iterable[KernelDefinition] = ()) -> Replayed:
    """Replay a journal. For a user's kernel that is not in `kernels`, the journal is trusted."""
    _require_repeatable(journal)
    with _wrap_errors("the journal", journal):
        journal = migrated(journal)
    with _wrap_errors("the journal's settings", journal):
        device = ReplayDevice(journal, kernels)
    with contextlib.closing(device):
        return _Replay(journal, device).run()


class _Replay:
    """Goes through a journal once, collecting findings, differences and what was not checked."""

    def __init__(self, journal: SavedJournal, device: ReplayDevice) -> None:
        self._journal = journal
        self._device = device
        self._recorded_findings = {finding.id: finding for finding in journal.findings}
        # The replay shows these if it finds them, but the journal could not have had them.
        self._newer_warnings = {
            rule.id for rule in RULES.values() if rule.severity == "warning"
        }.difference(journal.warnings or ())
        self._issued_before: dict[str, int] = {}
        self._found: dict[str, Finding] = {}
        self._trusted: set[_Cause] = set()
        self._unchecked: defaultdict[str, list[JournalEntry]] = defaultdict(list)
        self._differences: list[str] = []

    def run(self) -> Replayed:
        journal = self._journal
        for entry in journal.calls:
            with _wrap_errors(f"call {entry.seq}, {entry.call!r}", journal):
                if entry.call == Reset.call_name:  # It empties the journal, so it is the first.
                    self._device.resume_after(entry)
                    self._issued_before = entry.learned["issued"]
                else:
                    self._repeat(entry)
        repeated = [each for each in self._found.values() if _cause(each) not in self._trusted]
        trusted = [each for each in journal.findings if _cause(each) in self._trusted]
        if not journal.stats.dropped_findings:
            original = [each for each in journal.findings if _cause(each) not in self._trusted]
            self._differences += _finding_differences(original, self._comparable(repeated))
        now = self._device.call(GetStats(), Caller())
        self._differences += _state_differences(journal.stats, now)
        return Replayed(repeated, trusted, dict(self._unchecked), self._differences, now)

    def _repeat(self, entry: JournalEntry) -> None:
        """Repeat one entry, and note its findings, its differences and what had to be trusted."""
        recorded = RecordedCall(entry, self._recorded_findings)
        original = [
            self._recorded_findings[each]
            for each in entry.findings
            if each in self._recorded_findings
        ]
        if entry.call == View.call_name:
            recorded.trust("what was read and written through `.array` views")
        if any(self._predates_reset(name) for finding in original for name in finding.objects):
            recorded.trust_whole_call("the fate of objects from before the reset")
        found, refusal = self._device.repeat(recorded)
        if not recorded.wholly_trusted:
            self._found |= {finding.id: finding for finding in found}
            self._compare(recorded, self._comparable(found), refusal)
        self._trusted.update(
            _cause(each) for each in original if each.rule in recorded.excused_rules
        )
        for what in recorded.unchecked:
            self._unchecked[what].append(entry)

    def _comparable(self, findings: Iterable[Finding]) -> list[Finding]:
        """Leave out the warnings that the journal's release could not have given."""
        return [each for each in findings if each.rule not in self._newer_warnings]

    def _compare(
        self, recorded: RecordedCall, found: Sequence[Finding], refusal: DeviceError | None
    ) -> None:
        """Note a difference if the replay of an entry had another outcome or other findings."""
        entry = recorded.entry
        original, now = Counter(entry.rules), Counter(finding.rule for finding in found)
        for rule in (original - now).keys() & RULES_OF_CONTENTS:
            recorded.trust(RULES_OF_CONTENTS[rule], {rule})
        missed = (original - now).keys() - recorded.excused_rules
        if missed or now - original or bool(entry.error) != bool(refusal):
            result = _outcome(refusal is not None, now)
            if refusal and not refusal.finding:
                result += f" ({refusal.detail})"
            self._differences.append(
                f"call {entry.seq}, {entry.call}{f' at {entry.site}' if entry.site else ''}, "
                f"{_outcome(entry.error is not None, original)}; in the replay it {result}"
            )

    def _predates_reset(self, object_id: str) -> bool:
        kind, _, number = object_id.rpartition("-")
        return kind in self._issued_before and int(number) <= self._issued_before[kind]


def _require_repeatable(journal: SavedJournal) -> None:
    """Refuse a journal that lacks a call, or has one that this release does not know."""
    calls = journal.calls
    if dropped := journal.stats.dropped_journal_entries:
        raise InvalidRequest(
            f"the journal dropped its first {plural(dropped, 'call')}, and kept the latest "
            f"{len(calls)}, so it cannot be replayed. Record a shorter run, or raise "
            "`htpsim serve --max-journal-entries` and `--max-journal-bytes`. `htpsim report` "
            "shows it as it is."
        )
    first = calls[0].seq if calls and calls[0].call == Reset.call_name else 1
    for seq, entry in enumerate([*calls, None], first):
        if (entry.seq if entry else journal.seq + 1) != seq:
            raise InvalidRequest(f"call {seq} is missing from the journal, or out of its place")
        if entry and entry.call not in REPEATABLE:
            raise InvalidRequest(
                f"call {seq}, {entry.call!r}, is not one that this release can replay. "
                "`htpsim report` shows the journal as it is."
            )


@contextlib.contextmanager
def _wrap_errors(part: str, journal: SavedJournal) -> Iterator[None]:
    """Turn errors into a message about `part`, since anyone may have edited a journal."""
    subject = f"{part} (saved by htpsim {journal.htpsim}) cannot be replayed"
    try:
        yield
    except ValidationError as error:
        raise InvalidRequest.from_validation(error.errors(), subject) from None
    except DeviceError as error:
        raise InvalidRequest(f"{subject}: {error}") from None
    except _ERRORS_OF_A_DAMAGED_ENTRY as error:
        raise InvalidRequest(f"{subject}: {type(error).__name__}: {error}") from error


def _cause(finding: Finding) -> _Cause:
    """Identify a finding by its rule and its first object. Later releases may name more."""
    return finding.rule, tuple(finding.objects[:1]), finding.injected


def _outcome(refused: bool, rules: Iterable[str]) -> str:
    verb = "was refused" if refused else "passed"
    return f"{verb} with {join_words(rules)}" if rules else verb


def _finding_differences(original: Iterable[Finding], found: Iterable[Finding]) -> Iterator[str]:
    """Yield a sentence for each finding that the replay met more or less often than the run."""
    before, now = Counter[_Cause](), Counter[_Cause]()
    for counts, findings in ((before, original), (now, found)):
        for finding in findings:
            counts[_cause(finding)] += finding.count
    for cause in before | now:
        if before[cause] != now[cause]:
            rule, objects, _ = cause
            yield (
                f"{rule}{f' on {join_words(objects)}' if objects else ''} was found "
                f"{plural(before[cause], 'time')}; in the replay, {now[cause]}"
            )


def _state_differences(original: Stats, found: Stats) -> Iterator[str]:
    """Yield a sentence for each figure of the final state that the replay did not match."""
    before, now = _figures(original), _figures(found)
    for name in before | now:
        if before.get(name) != now.get(name):
            yield f"at the end, {name} was {before.get(name)}; in the replay, {now.get(name)}"


def _figures(stats: Stats) -> dict[str, int]:
    """Pick the figures that depend only on the calls. Peaks, DMA and time depend on kernels."""
    figures = {f"live.{kinds}": count for kinds, count in stats.live}
    figures["copied_bytes"] = stats.copied_bytes
    figures["zero_copy_bytes"] = stats.zero_copy_bytes
    figures["host_heap.used_bytes"] = stats.host_heap.used_bytes
    uses: dict[str, VtcmUse | AddressSpaceUse] = {"vtcm": stats.vtcm, **stats.address_space}
    for name, use in uses.items():
        figures[f"{name}.used_bytes"] = use.used_bytes
        figures[f"{name}.largest_gap_bytes"] = use.largest_gap_bytes
    return figures
