"""Fills in what journals of earlier releases did not record, where it can be inferred."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from struct import Struct
from typing import Any

from htpsim_device.control.views.calls import SavedJournal
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.journal import JournalEntry, digest
from htpsim_device.native import calls as native
from htpsim_device.native.cdsprpc.domains import DOMAINS
from htpsim_device.native.process.address_index import AddressIndex
from htpsim_device.native.process.open_files import FileFacts

# Keys of `learned`, whose values say in words what a replay cannot check.
NOT_RECORDED = "not_recorded"  # The entry cannot be repeated.
GUESSED = "guessed"  # It is repeated with facts that may be wrong.

_WARNINGS_OF_FIRST_RELEASE = [
    "cpu-fallback",
    "dynamic-shape-unsupported",
    "fp16-overflow",
    "hidden-copy",
    "leak",
    "unsupported-call",
]
_RPCMEM, _OTHER = range(2)  # Made-up filesystems.
_WITH_FD = {
    call.call_name
    for call in (
        native.RpcmemAlloc,
        native.RegisterBuf,
        native.RegisterFd,
        native.RegisterDmaHandle,
        native.FastrpcMmap,
    )
}
_CONTROLS = {native.HandleControl.call_name, native.SessionControl.call_name}


def migrated(journal: SavedJournal) -> SavedJournal:
    """Return a journal as this release would have recorded it."""
    if journal.warnings is not None:  # Only the first release does not list them.
        return journal
    files = _Files(journal)
    calls = [files.with_facts(_with_struct(entry)) for entry in journal.calls]
    settings = journal.settings | {"old_mainline": True}  # No other mainline driver was modelled.
    update = {"calls": calls, "settings": settings, "warnings": _WARNINGS_OF_FIRST_RELEASE}
    return journal.model_copy(update=update)


def _with_struct(entry: JournalEntry) -> JournalEntry:
    """Recover a control request's struct from its digest, if it is a domain and perhaps a flag."""
    if entry.call not in _CONTROLS:
        return entry
    learned: dict[str, Any] = {NOT_RECORDED: _not_recorded("control requests")}
    for fields in _domains_and_flags():
        raw = Struct("i" * len(fields)).pack(*fields)
        if digest(memoryview(raw)) == entry.learned["payload"]["digest"] and not entry.error:
            learned = {"struct": fields}
    return _with(entry, learned)


def _domains_and_flags() -> Iterator[tuple[int, ...]]:
    """Yield the structs to try against a digest: each domain, alone and with a flag of 0 or 1."""
    yield from product([-1, *DOMAINS])
    yield from product([-1, *DOMAINS], [0, 1])


class _Files:
    """Makes up the facts of the file behind each fd, from the calls that name the fd.

    That is exact for rpcmem. Any other file is taken to be as long as the calls need it to be, and
    to stay open until rpcmem gets its fd, unless a finding shows otherwise.
    """

    def __init__(self, journal: SavedJournal) -> None:
        self._findings = {finding.id: finding for finding in journal.findings}
        self._largest_offsets = Counter[tuple[str, int]]()  # Of dma handles, by process and fd.
        for entry in journal.calls:
            for handle in entry.request.get("fds", ()):
                key = entry.process, handle["fd"]
                self._largest_offsets[key] = max(self._largest_offsets[key], handle["offset"])
        self._rpcmem_fds: dict[tuple[str, int], int] = {}  # By process and address.
        self._names: list[str] = []  # Of the processes, in the order of their numbers.
        self._by_fd: defaultdict[str, dict[int, FileFacts]] = defaultdict(dict)
        self._by_address: defaultdict[str, AddressIndex[_Range]] = defaultdict(AddressIndex)

    def with_facts(self, entry: JournalEntry) -> JournalEntry:
        """Return an entry with the facts of the files that it names, which old journals lack.

        Pass every entry, in order, since the facts follow from earlier calls. A `DmaBufSync` is
        only marked as not recorded, so that a replay accepts its outcome.
        """
        request = entry.request
        if entry.call == native.Start.call_name:
            self._start(entry.process, request["parent"])
        elif entry.call == native.HandleInvoke.call_name:
            pointers = [self._with_inode(entry.process, each) for each in request["pointers"]]
            return entry.model_copy(update={"request": request | {"pointers": pointers}})
        elif entry.call == native.RpcmemFree.call_name and not entry.error:
            fd = self._rpcmem_fds.pop((entry.process, request["address"]), -1)
            self._by_fd[entry.process].pop(fd, None)
        elif entry.call == native.DmaBufSync.call_name:
            return _with(entry, {NOT_RECORDED: _not_recorded("cache maintenance")})
        elif entry.call in _WITH_FD and request["fd"] >= 0:
            return _with(entry, self._learn(entry))
        return entry

    def _start(self, process: str, parent_number: int) -> None:
        """Note a new process, which inherits its parent's files and addresses if it has one."""
        self._names.append(process)
        if parent_number:
            parent = self._names[parent_number - 1]
            self._by_fd[process] = dict(self._by_fd[parent])
            for each in self._by_address[parent]:
                self._by_address[process].add(each)

    def _learn(self, entry: JournalEntry) -> dict[str, Any]:
        """Note the file behind the fd that an entry names, and return its `learned` fields."""
        request, files = entry.request, self._by_fd[entry.process]
        is_rpcmem = entry.call == native.RpcmemAlloc.call_name
        if entry.error and (is_rpcmem or self._found_no_file(entry)):
            return {}
        size_bytes = request.get("offset", 0) + request["size"]
        if is_rpcmem:
            self._rpcmem_fds[entry.process, request["address"]] = request["fd"]
        elif entry.call == native.RegisterDmaHandle.call_name:
            size_bytes += self._largest_offsets[entry.process, request["fd"]]
        elif entry.error and entry.rules[-1:] == [catalogue.BAD_ARGUMENT.id]:
            size_bytes = 1  # It asked for more than the file holds.
        facts = None if is_rpcmem else files.get(request["fd"])
        facts = facts or FileFacts(_RPCMEM if is_rpcmem else _OTHER, entry.seq, size_bytes)
        if facts.filesystem == _OTHER:
            facts = facts._replace(size_bytes=max(facts.size_bytes, size_bytes))
        files[request["fd"]] = facts
        if request.get("address") and entry.call != native.FastrpcMmap.call_name:
            known = _Range(request["address"], request["size"], facts.inode)
            self._by_address[entry.process].add(known)
        guessed = {GUESSED: _not_recorded("the program's own files")}
        return {"file": facts._asdict()} | (guessed if facts.filesystem == _OTHER else {})

    def _found_no_file(self, refused: JournalEntry) -> bool:
        """Tell whether a refused call's fd was closed, from the buffers that its finding names."""
        finding = self._findings.get(refused.findings[-1]) if refused.findings else None
        buffers = sum(name.startswith(Kind.BUFFER) for name in finding.objects) if finding else 0
        if refused.rules[-1:] == [catalogue.ALREADY_MAPPED.id]:  # One is the mapping's own.
            return buffers == 1 and refused.request["fd"] not in self._by_fd[refused.process]
        too_long = buffers and refused.call == native.FastrpcMmap.call_name
        return refused.rules[-1:] == [catalogue.BAD_ARGUMENT.id] and not too_long

    def _with_inode(self, process: str, pointer: dict[str, Any]) -> dict[str, Any]:
        """Return a pointer argument with the made-up inode of the file that it points into."""
        known = self._by_address[process].holding(pointer["address"])
        return pointer | {"inode": known[-1].inode} if known and pointer["inode"] else pointer


@dataclass(eq=False)
class _Range:
    address: int
    size_bytes: int
    inode: int


def _not_recorded(what: str) -> str:
    """Return the phrase by which a replay names something that an old journal lacks."""
    return f"{what}, which that release did not record"


def _with(entry: JournalEntry, learned: dict[str, Any]) -> JournalEntry:
    """Return a copy of an entry with more `learned` fields."""
    return entry.model_copy(update={"learned": entry.learned | learned})
