"""Random calls of the C library, legal and not, against a plain model. Each journal must replay."""

import os
import random
import struct
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

import pytest

import htpsim
from htpsim_device.control.calls import Close, GetStats, Inject, Restart
from htpsim_device.control.views.calls import SavedJournal, SaveJournal
from htpsim_device.core.api.calls import Caller
from htpsim_device.core.api.codes import EWOULDBLOCK
from htpsim_device.core.api.errors import NotFound, RuleBroken
from htpsim_device.core.dispatcher import OpenCall
from htpsim_device.device import SimulatedDevice
from htpsim_device.memory import memfd
from htpsim_device.memory.pages import Pages
from htpsim_device.native import calls as native
from htpsim_device.native.dsp.queues.calls import QUEUE_CALLS
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_device.replay.replayer import replay

PAGE, CDSP, COPY_ONE = 4096, 3, 0x010100
SESSION_CLOSE, WAKELOCK, WRITE_QUEUE_PACKETS = 7, 3, 3
CALLS = native.NATIVE_CALLS | QUEUE_CALLS | {native.Exit.call_name: native.Exit}


@htpsim.kernel("later", raw=True)
def later(dsp, method, inputs, outputs):
    """The machine begins this kernel's call in one step, and lets it run in a later one."""
    outputs[0].write(inputs[0].read())


@dataclass(eq=False)
class Memory:
    address: int
    fd: int
    descriptor: int  # The test's own, through which it reads and writes the pages.
    is_rpcmem: bool
    gone: bool = False  # Freed, or for the program's own memory deregistered.


@dataclass(eq=False)
class Session:
    mapped: dict = field(default_factory=dict)  # By fd. None once it has been unmapped.
    stale: bool = False
    ended: bool = False


@dataclass(eq=False)
class Handle:
    number: int
    session: Session
    closed: bool = False


@dataclass(eq=False)
class Queue(Handle):
    packets: int = 0


@dataclass(eq=False)
class Invocation:
    call: OpenCall
    handle: Handle
    memories: list
    mapped_fds: list


@dataclass(eq=False)
class Process:
    name: str
    number: int
    memories: list = field(default_factory=list)
    handles: list = field(default_factory=list)
    queues: list = field(default_factory=list)
    invocations: list = field(default_factory=list)
    session: Session | None = None

    @property
    def live_invocations(self):
        sessions = [(each, each.handle.session) for each in self.invocations]
        return [each for each, session in sessions if not (session.stale or session.ended)]

    @property
    def live_mappings(self):
        live = self.session and not self.session.stale
        return [each for each in self.session.mapped.values() if each] if live else []

    @property
    def open_queues(self):
        return [each for each in self.queues if not (each.closed or each.session.ended)]

    def end_if_unused(self, session):
        if all(each.closed for each in self.handles + self.queues if each.session is session):
            self.session, session.ended = None, True


class NativeMachine:
    def __init__(self, seed, made):
        self.chance, self.made, self.addresses = random.Random(seed), made, count(2**32, 4 * PAGE)
        self.descriptors, self.processes = [], []
        self.device = SimulatedDevice(
            DeviceSpec(), kernels=[later], pages=lambda n: Pages.create(n, keep_descriptor=True)
        )

    def holdings(self):
        return self.device.call(GetStats(), Caller()).model_dump(exclude={"time_us", "peak"})

    def call(self, process, name, broken=None, /, **fields):
        """Return the answer, or None if the call was refused by `broken` and changed nothing."""
        before = self.holdings()
        try:
            answer = self.device.begin(CALLS[name](**fields), Caller(process and process.name))
        except RuleBroken as error:
            answer = error
        if isinstance(answer, RuleBroken):
            assert answer.rule in (broken, "injected-fault"), answer
            assert self.holdings() == before
            self.made[answer.rule] += 1
            return None
        assert broken is None
        self.made[name] += 1
        return answer

    def pick(self, things, is_fit):
        """Choose one of `things`: mostly one that is fit to use, or few calls would succeed."""
        fit = list(filter(is_fit, things)) if self.chance.random() < 0.85 else []
        return self.chance.choice(fit or things or [None])

    def memory_of(self, process, *, rpcmem=None):
        usable = [each for each in process.memories if each.is_rpcmem or not each.gone]
        wanted = [each for each in usable if rpcmem in (None, each.is_rpcmem)]
        return self.pick(wanted, lambda each: not each.gone)

    def handle_of(self, process):
        return self.pick(process.handles, lambda each: not (each.closed or each.session.ended))

    def lowest_free_fd(self, process):
        taken = {each.fd for each in process.memories if not (each.gone and each.is_rpcmem)}
        return next(fd for fd in count(3) if fd not in taken)

    def start(self):
        started = self.call(None, "native_start", program="app")
        process = Process(started.process, started.value)
        self.call(None, "native_listen", number=process.number, deliver=lambda _: None)
        self.processes.append(process)

    def alloc(self, process):
        place = {"address": next(self.addresses), "fd": self.lowest_free_fd(process)}
        if result := self.call(process, "rpcmem_alloc", size=PAGE, **place):
            self.descriptors.append(os.dup(result.pages.descriptor))
            process.memories.append(Memory(*place.values(), self.descriptors[-1], is_rpcmem=True))

    def free(self, process):
        if memory := self.memory_of(process, rpcmem=True):
            used = [each for call in process.live_invocations for each in call.memories]
            in_use = memory in (*used, *process.live_mappings)
            broken = "double-free" if memory.gone else "free-while-in-use" if in_use else None
            self.call(process, "rpcmem_free", "bad-free", address=memory.address + 1)
            memory.gone |= bool(self.call(process, "rpcmem_free", broken, address=memory.address))

    def look_up(self, process):
        if memory := self.memory_of(process, rpcmem=True):
            broken = "use-after-free" if memory.gone else None
            if result := self.call(process, "rpcmem_to_fd", broken, address=memory.address):
                assert result.value == memory.fd
            touched = self.call(process, "invalid_access", address=memory.address)
            assert [each.rule for each in touched.findings] == [broken] * memory.gone

    def register(self, process):
        self.descriptors.append(descriptor := memfd.create("own"))
        os.ftruncate(descriptor, PAGE)
        if self.chance.random() < 0.5:  # It can then not be sealed, so the device works on a copy.
            memfd.add_seals(descriptor, memfd.Seal.SEAL)
        memory = Memory(next(self.addresses), self.lowest_free_fd(process), descriptor, False)
        fields = {"address": memory.address, "size": PAGE, "fd": memory.fd}
        if self.chance.random() < 0.5:
            self.call(process, "remote_register_fd", descriptor=descriptor, **fields)
        else:
            self.call(process, "remote_register_buf", descriptor=descriptor, offset=0, **fields)
        assert self.call(process, "dma_buf_sync", flags=1, descriptor=descriptor).value == 0
        process.memories.append(memory)

    def deregister(self, process):
        if memory := self.memory_of(process, rpcmem=False):
            fields = {"address": memory.address, "fd": -1}
            self.call(process, "remote_register_buf", "bad-free", size=8, **fields)
            self.call(process, "remote_register_buf", size=PAGE, **fields)
            memory.gone = True

    def open(self, process):
        broken = "stale-after-restart" if process.session and process.session.stale else None
        uri = self.chance.choice(["copy", "later", "later"]) + "&_dom=cdsp"
        fields = {"bits": self.chance.choice([32, 64]), "has_result": True}
        self.call(process, "remote_handle_open", "module-not-loaded", uri="x&_dom=cdsp", **fields)
        if result := self.call(process, "remote_handle_open", broken, uri=uri, **fields):
            process.session = process.session or Session()
            process.handles.append(Handle(result.value, process.session))

    def close(self, process):
        if handle := self.handle_of(process):
            broken = "double-free" if handle.closed else "use-after-free" * handle.session.ended
            if any(each.handle is handle for each in process.live_invocations):
                broken = "free-while-in-use"
            fields = {"handle": handle.number, "bits": self.chance.choice([32, 64])}
            if self.call(process, "remote_handle_close", broken or None, **fields):
                handle.closed = True
                if fields["bits"] == 64:
                    process.end_if_unused(handle.session)

    def create_queue(self, process):
        broken = "stale-after-restart" if process.session and process.session.stale else None
        fields = {"domain": CDSP, "flags": 0, "request_bytes": PAGE, "response_bytes": PAGE}
        if result := self.call(process, "dspqueue_create", broken, has_result=True, **fields):
            process.session = process.session or Session()
            process.queues.append(Queue(result.value, process.session))

    def use_queue(self, process):
        """Send a buffer, and find no response: no DSP code has imported the queue."""
        queue, memory = self.pick(process.open_queues, bool), self.memory_of(process)
        if not (queue and memory) or queue.session.stale:
            return
        named = {"queue": queue.number}
        buffers = [{"fd": memory.fd, "size": 0, "offset": 0, "flags": 0}]
        packet = {"flags": 0, "buffer_count": 1, "message_bytes": 0, "payload": native.NO_BYTES}
        broken = None if queue.session.mapped.get(memory.fd) else "not-mapped"
        attempt = named | {"blocking": False}
        if self.call(process, "dspqueue_write", broken, buffers=buffers, **attempt, **packet):
            queue.packets += 1
        room = {"most_buffers": 0, "most_message_bytes": 0}
        assert self.call(process, "dspqueue_read", **attempt, **room).status == EWOULDBLOCK.value
        written = self.call(process, "dspqueue_get_stat", stat=WRITE_QUEUE_PACKETS, **named)
        assert written.value == queue.packets

    def close_queue(self, process):
        if queue := self.pick(process.queues, process.open_queues.__contains__):
            broken = "double-free" if queue.closed else "use-after-free" * queue.session.ended
            if self.call(process, "dspqueue_close", broken or None, queue=queue.number):
                queue.closed = True
                process.end_if_unused(queue.session)

    def mmap(self, process):
        memory, session = self.memory_of(process), process.session
        if memory is None or memory.gone:
            return
        broken = "no-session" if session is None else "stale-after-restart" * session.stale
        if session and session.mapped.get(memory.fd):
            broken = "already-mapped"
        place = {"fd": memory.fd, "address": memory.address, "descriptor": memory.descriptor}
        fields = {"domain": CDSP, "offset": 0, "size": PAGE, "flags": 2}
        if self.call(process, "fastrpc_mmap", broken or None, **place, **fields):
            session.mapped[memory.fd] = memory

    def munmap(self, process):
        session = process.session
        fd = self.chance.choice([*(session.mapped if session else ()), 99])
        if session is None or not session.mapped.get(fd):
            broken = "double-free" if fd != 99 else "bad-free" if session else "no-session"
        else:
            in_use = any(fd in each.mapped_fds for each in process.live_invocations)
            broken = "free-while-in-use" if in_use else None
        if result := self.call(process, "fastrpc_munmap", broken, domain=CDSP, fd=fd):
            assert result.status == session.stale
            session.mapped[fd] = session.mapped[fd] if session.stale else None

    def invoke(self, process):
        handle, x, y = self.handle_of(process), self.memory_of(process), self.memory_of(process)
        if not (handle and x and y):
            return
        gone = handle.closed or handle.session.ended or x.gone or y.gone
        broken = "use-after-free" if gone else "stale-after-restart" * handle.session.stale
        pointers = [
            {"address": each.address + at, "size": 4, "inode": os.fstat(each.descriptor).st_ino}
            | {"faults": each.gone}
            for each, at in ((x, 0), (y, 8))
        ]
        os.pwrite(x.descriptor, self.chance.randbytes(4), 0)
        fields = {"handle": handle.number, "scalars": COPY_ONE, "payload": native.NO_BYTES}
        answer = self.call(
            process, "remote_handle_invoke", broken or None, pointers=pointers, **fields
        )
        if isinstance(answer, OpenCall):
            fds = [each.fd for each in (x, y) if each in process.live_mappings]
            process.invocations.append(Invocation(answer, handle, [x, y], fds))
        elif answer:
            assert os.pread(y.descriptor, 4, 8) == os.pread(x.descriptor, 4, 0)

    def end_invocation(self, process):
        if not process.invocations:
            return
        invocation = process.invocations.pop(self.chance.randrange(len(process.invocations)))
        (x, y), session = invocation.memories, invocation.handle.session
        if session.stale or session.ended:
            with pytest.raises(RuleBroken if session.stale else NotFound):
                self.device.complete(invocation.call, lambda: None)
            self.made["cut short"] += 1
        else:
            assert self.device.complete(invocation.call, lambda: None).status == 0
            assert os.pread(y.descriptor, 4, 8) == os.pread(x.descriptor, 4, 0)

    def control(self, process):
        def ask(name, request, value):
            struct_bytes = memoryview(struct.pack("i", value))
            self.call(process, name, request=request, size=4, payload=struct_bytes)

        ask("remote_handle_control", WAKELOCK, 1)
        self.call(process, "not_modelled", "unsupported-call", function="remote_mmap")
        self.call(process, "remote_system_request", request=0)
        self.call(process, "remote_register_dma_handle", fd=98, size=4, attributes=0)
        if self.chance.random() < 0.3:
            ask("remote_session_control", SESSION_CLOSE, CDSP)
            if process.session:
                process.session.ended, process.session = True, None

    def upset(self, process):
        """Sometimes restart the DSP, replace a process or inject a fault."""
        luck = self.chance.random()
        if luck < 0.15:
            self.device.call(Restart(), Caller())
            for session in filter(None, (each.session for each in self.processes)):
                session.stale = True
        elif luck < 0.25:
            self.exit(process)
            self.start()
        elif luck < 0.6:
            faultable = ["alloc", "open_session", "open_kernel", "map", "unmap", "invoke"]
            self.device.call(Inject(call=self.chance.choice(faultable)), Caller())

    def exit(self, process):
        self.call(process, "native_exit")
        self.processes.remove(process)
        if process.session:
            process.session.ended = True
        while process.invocations:
            self.end_invocation(process)

    def check_accounts(self):
        stats = self.device.call(GetStats(), Caller())
        rpcmem = [m for p in self.processes for m in p.memories if m.is_rpcmem and not m.gone]
        assert stats.host_heap.used_bytes == PAGE * len(rpcmem)
        assert stats.live.sessions == sum(each.session is not None for each in self.processes)
        in_address_spaces = [
            {*each.live_mappings, *(m for call in each.live_invocations for m in call.memories)}
            for each in self.processes
        ]
        used_bytes = sum(space.used_bytes for space in stats.address_space.values())
        rings = 2 * sum(not q.session.stale for p in self.processes for q in p.open_queues)
        assert used_bytes == PAGE * (sum(map(len, in_address_spaces)) + rings)

    def run(self, step_count):
        often = [self.alloc, self.open, self.mmap, self.invoke, self.invoke, self.munmap, self.free]
        seldom = [self.look_up, self.register, self.deregister, self.control, self.upset]
        queued = [self.create_queue, self.use_queue, self.use_queue, *[self.close_queue] * 2]
        steps = [
            *often,
            *often,
            *seldom,
            *queued,
            self.close,
            self.close,
            *[self.end_invocation] * 2,
        ]
        self.start(), self.start()
        for _ in range(step_count):
            self.chance.choice(steps)(self.chance.choice(self.processes))
            self.check_accounts()
        for process in list(self.processes):
            self.exit(process)
        stats = self.device.call(GetStats(), Caller())
        assert (sum(dict(stats.live).values()), stats.host_heap.used_bytes) == (
            stats.live.faults,
            0,
        )
        saved = self.device.call(SaveJournal(), Caller()).model_dump_json()
        assert replay(SavedJournal.model_validate_json(saved)).differences == []
        self.device.call(Close(), Caller())
        for descriptor in self.descriptors:
            os.close(descriptor)


def test_native_calls_behave_as_their_plain_model():
    made = Counter()
    for seed in range(int(os.environ.get("MACHINE_SEEDS", "10"))):
        NativeMachine(seed, made).run(250)
    changing = {name for name, call in CALLS.items() if not call.inspects} - {"not_modelled"}
    assert changing - set(made) == set()
    lifetimes = {"use-after-free", "double-free", "free-while-in-use", "stale-after-restart"}
    assert lifetimes | {"already-mapped", "no-session", "injected-fault", "cut short"} <= set(made)
