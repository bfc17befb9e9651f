"""Fills in what journals of earlier releases did not record, where the rest of them tells it."""

from collections.abc import Iterator
from itertools import product
from struct import Struct
from typing import Any

from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting.journal import JournalEntry, digest
from htpsim_device.native import calls as native
from htpsim_device.native.cdsprpc.domains import DOMAINS
from htpsim_device.native.process.open_files import FileFacts

# A key of `learned`, whose value says in words why the entry cannot be repeated.
NOT_RECORDED = "not_recorded"

_WITH_DESCRIPTOR = {
    name for name, call in native.NATIVE_CALLS.items() if "descriptor" in call.model_fields
}
_CONTROLS = {native.HandleControl.call_name, native.SessionControl.call_name}


def migrated(journal: SavedJournal) -> SavedJournal:
    """Return a journal as this release would have recorded it."""
    if "old_mainline" in journal.settings:  # That setting came with the records of native calls.
        return journal
    rpcmem = _RpcmemFiles()
    calls = [rpcmem.with_facts(_with_struct(entry)) for entry in journal.calls]
    settings = journal.settings | {"old_mainline": True}  # No other mainline driver was modelled.
    return journal.model_copy(update={"calls": calls, "settings": settings})


def _with_struct(entry: JournalEntry) -> JournalEntry:
    """Recover a control request's struct from its digest, if it is a domain and perhaps a flag."""
    if entry.call not in _CONTROLS:
        return entry
    learned: dict[str, Any] = {NOT_RECORDED: "control requests, which that release did not record"}
    for fields in _domains_and_flags():
        raw = Struct("i" * len(fields)).pack(*fields)
        if digest(memoryview(raw)) == entry.learned["payload"]["digest"] and not entry.error:
            learned = {"struct": fields}
    return entry.model_copy(update={"learned": entry.learned | learned})


def _domains_and_flags() -> Iterator[tuple[int, ...]]:
    yield from product([-1, *DOMAINS])
    yield from product([-1, *DOMAINS], [0, 1])


class _RpcmemFiles:
    """Follows which of each process's fds are rpcmem, and makes up a file for each of those."""

    def __init__(self) -> None:
        self._names: list[str] = []  # Of the processes, in the order of their numbers.
        self._allocations: dict[str, dict[int, JournalEntry]] = {}  # By process and fd.

    def with_facts(self, entry: JournalEntry) -> JournalEntry:
        request, own = entry.request, self._allocations.setdefault(entry.process, {})
        if entry.call == native.Start.call_name:
            self._names.append(entry.process)
            if request["parent"]:
                own |= self._allocations[self._names[request["parent"] - 1]]
        elif entry.call == native.RpcmemAlloc.call_name and not entry.error:
            own[request["fd"]] = entry
            return _with_file(entry, entry)
        elif entry.call == native.RpcmemFree.call_name and not entry.error:
            for fd, made in list(own.items()):
                if made.request["address"] == request["address"]:
                    del own[fd]
        elif entry.call == native.HandleInvoke.call_name:
            pointers = [each | {"inode": _inode(own, each)} for each in request["pointers"]]
            return entry.model_copy(update={"request": request | {"pointers": pointers}})
        elif entry.call in _WITH_DESCRIPTOR and request.get("fd", 0) >= 0:
            if request.get("fd") not in own:
                raise InvalidRequest(
                    f"call {entry.seq}, {entry.call!r}, passes an fd whose file that release did "
                    "not record. Run the program again with `htpsim run --journal`. "
                    "`htpsim report` shows the journal as it is."
                )
            return _with_file(entry, own[request["fd"]])
        return entry


def _inode(allocations: dict[int, JournalEntry], pointer: dict[str, Any]) -> int:
    for made in allocations.values():
        if 0 <= pointer["address"] - made.request["address"] < made.request["size"]:
            return made.seq
    return 0


def _with_file(entry: JournalEntry, allocation: JournalEntry) -> JournalEntry:
    facts = FileFacts(0, allocation.seq, allocation.request["size"])
    return entry.model_copy(update={"learned": entry.learned | {"file": facts._asdict()}})
