"""Random calls, legal and not, on two devices with one seed, against a plain model."""

import random
import weakref
from collections import Counter
from functools import cache
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from htpsim_device.core.api.calls import Caller, Delete, Get, ListAll, reply_codec
from htpsim_device.core.api.errors import RuleBroken
from htpsim_device.core.api.kinds import Kind
from htpsim_device.device import SimulatedDevice
from htpsim_device.memory.pages import Pages
from htpsim_device.profiles.spec import DeviceSpec
from htpsim_server.protocol.routes import ROUTES
from tests.device.machine.plain_model import PlainModel
from tests.support import node, onnx_model, port

CALLS = {route.call.call_name: route.call for route in ROUTES}
# VTCM holds two reservations, and what a kernel has to borrow.
SMALL_CHIP = {"vtcm_bytes": 10240, "address_space_bytes": 8 * 4096, "host_heap_bytes": 16 * 4096}
# Whether there is room depends on placement, which has models of its own.
SHORTAGES = {"address-space-exhausted", "sessions-exhausted", "vtcm-exhausted", "vtcm-fragmented"}
BYTES = [port("x", [4], "uint8")], [port("y", [4], "uint8")]
NOT = onnx_model(*BYTES, [node("BitwiseNot", "x", "y")]).SerializeToString()
made = Counter()  # How often each call succeeded, and each rule refused one.


KINDS = [kind for kind in Kind if kind is not Kind.QUEUE]  # Only C programs have queues.


@cache
def of_kind(base, kind):
    """Return the name of the call that gets, lists or deletes objects of a kind."""
    return next(n for n, call in CALLS.items() if issubclass(call, base) and call.of == kind)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.model = PlainModel()
        self.pages = weakref.WeakSet()
        spec = DeviceSpec(seed=7, overrides=SMALL_CHIP)
        self.devices = [SimulatedDevice(spec, pages=self.new_pages) for _ in range(2)]

    def new_pages(self, size_bytes):
        pages = Pages.create(size_bytes, keep_descriptor=True)
        self.pages.add(pages)
        return pages

    def ask(self, name, /, **fields):
        """Make a call that only inspects, on the first device."""
        return self.devices[0].call(CALLS[name](**fields), Caller())

    def holdings(self):
        """Return all that a refused call must leave unchanged. It may still fire a fault."""
        lists = [self.ask(of_kind(ListAll, kind)) for kind in KINDS if kind is not Kind.FAULT]
        return self.ask("stats").model_dump(exclude={"time_us"}), lists

    def call(self, name, broken=frozenset(), caller=None, /, **fields):
        """Make a call on both devices, and return the reply, or None if it was rightly refused.

        `broken` has the rules that the model expects the call to break.
        """
        call, before, answers = CALLS[name](**fields), self.holdings(), []
        for device in self.devices:
            try:
                answers.append(device.call(call, Caller(caller)))
            except RuleBroken as error:
                answers.append(error.finding)
        answer, twin = answers
        if refusal := getattr(answer, "rule", None):
            assert answer == twin
            assert refusal in broken | SHORTAGES | {"injected-fault"}, answer
            assert self.holdings() == before
            made[refusal] += 1
            return None
        codec = reply_codec(type(call))
        assert codec.dump_json(answer) == codec.dump_json(twin)
        assert not broken
        made[name] += 1
        return answer

    def pick(self, *kinds):
        """Choose one object of each kind, or return None if a kind has none.

        Most are fit to use, or few calls would ever succeed.
        """
        pool = self.model.things
        fit = [thing for thing in self.model.holding() if thing.process == "main"]
        if self.chance.random() < 0.8 and all(any(t.kind == kind for t in fit) for kind in kinds):
            pool = fit
        choices = [[thing for thing in pool if thing.kind == kind] for kind in kinds]
        return [self.chance.choice(each) for each in choices] if all(choices) else None

    def access(self, buffer, offset, size, *, writes):
        return self.model.bad_access(buffer, offset, size, writes=writes)

    @initialize(seed=st.uuids())
    def furnish(self, seed):
        """Start each run with some objects of every kind, and use them."""
        self.chance = random.Random(seed.int)
        for make in (self.alloc, self.open, self.alloc, self.reserve, self.load, self.register):
            make(), make()
        # Hypothesis leaves some rules out of each run, and every call should be met often.
        uses = [
            self.write_and_read,
            self.register,
            self.register,
            self.execute,
            self.execute,
            self.invoke,
        ]
        for use in 2 * [*uses, self.map, self.share_or_tell_fastrpc, self.acquire, self.copy]:
            use()
        for user in self.model.holding("registration")[:1]:  # Chance seldom frees what is in use.
            self.delete_thing(user.pins[0])

    @rule()
    def alloc(self):
        kind, size = (
            self.chance.choice(["rpcmem", "ion", "heap"]),
            self.chance.choice([8, 16, 5000]),
        )
        if reply := self.call("alloc", kind=kind, size=size):
            self.model.add(reply, memory=[0] * size, has_fd=kind != "heap")

    @rule()
    def open(self):
        if (not self.model.holding("session") or self.chance.random() < 0.2) and (
            reply := self.call("open_session")
        ):
            self.model.add(reply)
        for session in self.pick("session") or ():
            for name, fields in (("open_context", {}), ("open_kernel", {"kernel": "copy"})):
                if reply := self.call(
                    name, self.model.misuse(session), session=session.id, **fields
                ):
                    self.model.add(reply, session)

    @rule()
    def write_and_read(self):
        for buffer in self.pick("buffer") or ():
            offset, data = self.chance.choice([0, 0, 4, 9]), self.chance.randbytes(8)
            wrong = self.model.misuse(buffer)
            broken = wrong | self.access(buffer, offset, 8, writes=True)
            if self.call("write", broken, id=buffer.id, offset=offset, payload=memoryview(data)):
                buffer.memory[offset : offset + 8] = data
            self.call("sync", wrong, id=buffer.id, direction="to_device")
            self.call("read", wrong | self.access(buffer, 0, 8, writes=False), id=buffer.id, size=8)

    @rule()
    def share_or_tell_fastrpc(self):
        for buffer in self.pick("buffer") or ():
            broken = self.model.misuse(buffer) | no_fd(buffer)
            if self.chance.random() < 0.5:
                if self.call("register_fastrpc", broken, id=buffer.id):
                    self.call("deregister_fastrpc", id=buffer.id)
            elif reply := self.call(
                "share", broken, id=buffer.id, process=self.chance.choice(["main", "b"])
            ):
                self.model.add(reply, memory=buffer.memory, has_fd=True)

    @rule()
    def map(self):
        if picked := self.pick("session", "buffer"):
            session, buffer = picked
            broken = self.model.misuse(*picked) | no_fd(buffer)
            if any(
                m.owner is session and m.pins == [buffer] for m in self.model.holding("mapping")
            ):
                broken.add("already-mapped")
            if reply := self.call("map", broken, session=session.id, buffer=buffer.id):
                self.model.add(reply, session, [buffer])

    @rule()
    def register(self):
        if picked := self.pick("context", "buffer"):
            (ctx, buffer), at = picked, self.chance.choice([0, 4, 8])
            broken = self.model.misuse(*picked) | no_fd(buffer)
            broken |= {"out-of-bounds"} if at + 4 > len(buffer.memory) else set()
            for other in self.model.holding("registration"):
                if (other.owner, other.facts["at"]) == (ctx, at) and other.pins[
                    0
                ].memory is buffer.memory:
                    broken.add("duplicate-registration")
            if reply := self.call("register", broken, context=ctx.id, **tensor(buffer, at)):
                self.model.add(reply, ctx, [buffer], at=at)

    @rule()
    def load(self):
        model = self.model.add(self.call("upload_model", payload=memoryview(NOT)))
        for ctx in self.pick("context") or ():
            if reply := self.call("load", self.model.misuse(ctx), context=ctx.id, model=model.id):
                self.model.add(reply, ctx, weights=reply.plan.weights_bytes)

    @rule()
    def execute(self):
        if picked := self.pick("graph", "registration", "registration"):
            graph, x, y = picked
            own = [each for each in self.model.holding("registration") if each.owner is graph.owner]
            if len(own) > 1 and self.chance.random() < 0.7:
                picked[1:] = x, y = self.chance.sample(own, 2)
            (src, at), (dst, to) = ((each.pins[0], each.facts["at"]) for each in (x, y))
            broken = self.model.misuse(*picked)
            broken |= self.access(src, at, 4, writes=False) | self.access(dst, to, 4, writes=True)
            broken |= {"wrong-context"} if not graph.owner is x.owner is y.owner else set()
            broken |= {"overlapping-bindings"} if src.memory is dst.memory and at == to else set()
            bound = {
                "inputs": {"x": {"registration": x.id}},
                "outputs": {"y": {"registration": y.id}},
            }
            if self.call("execute", broken, id=graph.id, **bound):
                dst.memory[to : to + 4] = [255 - byte for byte in src.memory[at : at + 4]]

    @rule()
    def invoke(self):
        picked = self.pick("kernel", "buffer", "buffer")
        if picked and not any(buffer.owner for buffer in picked[1:]):
            kernel, x, y = picked
            broken = self.model.misuse(*picked)
            broken |= self.access(x, 0, 4, writes=False) | self.access(y, 4, 4, writes=True)
            arguments = {"inputs": [tensor(x, 0)], "outputs": [tensor(y, 4)]}
            if self.call("invoke", broken, id=kernel.id, **arguments):
                y.memory[4:8] = x.memory[:4]

    @rule()
    def reserve(self):
        for session in self.pick("session") or ():
            terms = {
                "size": 4096,
                "priority": self.chance.randint(1, 3),
                "yieldable": self.chance.random() < 0.7,
            }
            if reply := self.call(
                "reserve_vtcm", self.model.misuse(session), session=session.id, **terms
            ):
                self.model.add(reply, session, size=4096, yielded=False, at=reply.offset)
                self.take_place(self.model.things[-1])
        for vtcm in self.pick("reservation") or ():
            broken = self.model.misuse(vtcm) | (
                {"vtcm-yielded"} if vtcm.facts["yielded"] else set()
            )
            form = {"blocks": 4, "block_size": 4, "scattered": self.chance.random() < 0.5}
            if reply := self.call("alloc", broken, kind="vtcm", reservation=vtcm.id, **form):
                self.model.add(reply, vtcm, memory=[None] * 16)

    @rule()
    def acquire(self):
        for vtcm in self.pick("reservation") or ():
            if (
                self.call("acquire_vtcm", self.model.misuse(vtcm), id=vtcm.id)
                and vtcm.facts["yielded"]
            ):
                self.take_place(vtcm)
                for buffer in self.model.family(vtcm)[1:]:
                    buffer.memory[:] = [None] * 16

    def take_place(self, winner):
        """Mark as yielded the reservations whose VTCM `winner` has just taken."""
        for other in self.model.holding("reservation"):
            if other.facts["at"] == winner.facts["at"]:
                other.facts["yielded"] = other is not winner
                self.model.land_copies_in(self.model.family(other))

    @rule()
    def copy(self):
        if picked := self.pick("buffer", "buffer"):
            (src, dst), size, wait = (
                picked,
                self.chance.choice([4, 8, 12]),
                self.chance.random() < 0.6,
            )
            broken = self.model.misuse(*picked)
            broken |= self.access(src, 0, size, writes=False) | self.access(
                dst, 0, size, writes=True
            )
            if reply := self.call("copy", broken, src=src.id, dst=dst.id, size=size, wait=wait):
                copy = self.model.add(reply, pins=picked, size=size)
                if wait:
                    self.model.land(copy)

    @rule()
    def wait(self):
        self.call("advance_clock", advance_us=self.chance.random())
        for copy in self.pick("copy") or ():
            if self.call("wait", self.model.misuse(copy), id=copy.id):
                self.model.land(copy)

    @rule()
    def delete(self):
        for kind in self.chance.sample(KINDS, 2):
            self.delete_one(kind)

    def delete_one(self, kind):
        for thing in self.pick(kind) or ():
            self.delete_thing(thing)

    def delete_thing(self, thing):
        broken, caller = self.model.bad_delete(thing), self.chance.choice([None] * 5 + ["b"])
        if (
            thing.alive
            and caller not in (None, thing.process)
            and thing.kind not in ("model", "fault")
        ):
            broken = {"wrong-process"}
        if self.call(of_kind(Delete, thing.kind), broken, caller, id=thing.id):
            self.model.end(thing)

    @rule()
    def inject(self):
        call = self.chance.choice(["alloc", "map", "register", "invoke", "execute", "copy", "load"])
        self.model.add(self.call("inject", call=call))

    @rule()
    def upset(self):
        """Restart the DSP or end a process, but rarely, since little is left to test afterwards."""
        if self.chance.random() < 0.3:
            self.chance.choice([self.restart, lambda: self.end_all("b")])()

    def restart(self):
        self.call("advance_clock", advance_us=1e3)  # So that every copy in flight has arrived.
        self.call("restart")
        self.model.restart()

    def end_all(self, process):
        doomed = [thing for thing in self.model.live() if process in (None, thing.process)]
        if not doomed:
            return
        in_flight = self.model.in_flight()
        reply = self.call("exit", name=process) if process else self.call("reset")
        leaks = {t.id for t in doomed if t.kind not in ("model", "fault", "copy") or t in in_flight}
        assert {leak.objects[0] for leak in reply.findings} == leaks
        for thing in doomed:
            self.model.end(thing, taken_along=True)

    @invariant()
    def the_accounts_add_up(self):
        stats, model = self.ask("stats"), self.model
        assert dict(stats.live) == {kind.plural: len(model.live(kind)) for kind in Kind}
        assert stats.host_heap.used_bytes == model.heap_bytes()
        assert stats.vtcm.used_bytes == model.vtcm_bytes()
        used = {session: space.used_bytes for session, space in stats.address_space.items()}
        assert used == {s.id: model.address_space_bytes(s) for s in model.holding("session")}
        for vtcm in model.holding("reservation"):
            free = self.ask(of_kind(Get, "reservation"), id=vtcm.id).free
            assert sum(gap.size for gap in free) == 4096 - 512 * len(model.family(vtcm)[1:])

    @invariant()
    def no_byte_is_lost(self):
        for buffer in self.model.holding("buffer"):
            size = 8 if buffer.owner else min(16, len(buffer.memory))
            if not self.access(buffer, 0, size, writes=False):
                replies = [
                    d.call(CALLS["read"](id=buffer.id, size=size), Caller()) for d in self.devices
                ]
                assert [list(reply.payload) for reply in replies] == [buffer.memory[:size]] * 2

    def teardown(self):
        if hasattr(self, "chance"):
            self.inject(), self.wait()
            for kind in reversed(KINDS):
                self.delete_one(kind)
            self.restart()
            for _ in range(10):
                self.map(), self.delete()
            self.end_all(self.chance.choice(["main", None]))
        descriptors = [pages.descriptor for pages in self.pages]
        for device in self.devices:
            device.call(CALLS["close"](), Caller())
        assert not list(self.pages)
        assert not [each for each in descriptors if Path(f"/proc/self/fd/{each}").exists()]


def no_fd(buffer):
    return set() if buffer.facts.get("has_fd") else {"no-fd"}


def tensor(buffer, offset):
    return {"buffer": buffer.id, "offset": offset, "dtype": "uint8", "shape": [4]}


def test_a_device_behaves_as_its_plain_model():
    limits = {"max_examples": 18, "stateful_step_count": 60, "phases": [Phase.generate]}
    run_machine(Machine, settings=settings(suppress_health_check=list(HealthCheck), **limits))
    # `call_method` needs a skel's process. Past packing its arguments, it is an `invoke`.
    changing = {name for name, call in CALLS.items() if not call.inspects}
    changing -= {"close", "call_method"}
    assert changing - set(made) == set()
    lifetimes = {"use-after-free", "double-free", "free-while-in-use", "stale-after-restart"}
    assert lifetimes | {"wrong-process", "dma-in-flight", "uninitialized-read"} <= set(made)
