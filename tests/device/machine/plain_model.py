"""What a device should hold, in the plainest terms: dictionaries, and lists of bytes."""

from dataclasses import dataclass, field

ON_HOST = ("buffer", "model", "fault", "copy")


def pages(size_bytes):
    return -(-size_bytes // 4096) * 4096


@dataclass(eq=False)
class Thing:
    """One object of the device, as the model tracks it."""

    id: str
    process: str
    owner: "Thing | None" = None
    pins: list = field(default_factory=list)
    facts: dict = field(default_factory=dict)
    memory: list | None = None  # A buffer's bytes. None is VTCM that nobody has written.
    alive: bool = True
    stale: bool = False
    taken_along: bool = False  # It was deleted with its owner or its process.

    @property
    def kind(self):
        return self.id.split("-")[0]

    @property
    def session(self):
        return self if self.kind == "session" else self.owner and self.owner.session

    @property
    def holds(self):
        """Whether it holds its resources, being neither deleted nor stale."""
        return self.alive and not self.stale


class PlainModel:
    """Tracks the objects that a device should have, and predicts the rules that calls break."""

    def __init__(self):
        self.things = []

    def add(self, reply, owner=None, pins=(), memory=None, **facts):
        thing = Thing(reply.id, reply.process, owner, list(pins), facts, memory)
        self.things.append(thing)
        return thing

    def live(self, kind=None):
        return [thing for thing in self.things if thing.alive and kind in (None, thing.kind)]

    def holding(self, kind=None):
        """List the objects that are neither deleted nor stale."""
        return [thing for thing in self.live(kind) if thing.holds]

    def family(self, head):
        """List an object, followed by all that it owns."""
        children = [thing for thing in self.live() if thing.owner is head]
        return [head, *(member for child in children for member in self.family(child))]

    def misuse(self, *things):
        """Return the rules that a call breaks merely by naming these objects."""
        rules = set()
        if len({thing.process for thing in things if thing.alive and thing.kind != "model"}) > 1:
            rules.add("wrong-process")
        for thing in things:
            if not thing.holds:
                rules.add("stale-after-restart" if thing.alive else "use-after-free")
        return rules

    def bad_access(self, buffer, offset, size, *, writes):
        """Return the rules that a read or a write of this range breaks."""
        if offset + size > len(buffer.memory):
            return {"out-of-bounds"}
        rules = set()
        if buffer.owner and buffer.owner.facts["yielded"]:
            rules.add("vtcm-yielded")
        if not writes and None in buffer.memory[offset : offset + size]:
            rules.add("uninitialized-read")
        for copy in self.in_flight():
            src, dst = copy.pins
            sides = [dst, src] if writes else [dst]
            if offset < copy.facts["size"] and any(s.memory is buffer.memory for s in sides):
                rules.add("dma-in-flight")
        return rules

    def in_flight(self):
        return [copy for copy in self.holding("copy") if copy.pins]

    def land(self, copy):
        """Finish a copy, and move its bytes unless a restart lost it."""
        if copy.pins and not copy.stale:
            (src, dst), size = copy.pins, copy.facts["size"]
            dst.memory[:size] = src.memory[:size]
        copy.pins = []

    def land_copies_in(self, things):
        """Finish every copy from or to one of `things`."""
        for copy in self.in_flight():
            if any(pinned in things for pinned in copy.pins):
                self.land(copy)

    def bad_delete(self, thing):
        """Return the rules that deleting this object breaks."""
        if not thing.alive:
            return {"use-after-free" if thing.taken_along else "double-free"}
        family = self.family(thing)
        users = [user for user in self.holding() if user not in family]
        pinned = any(member in user.pins for user in users for member in family)
        return {"free-while-in-use"} if pinned and thing.kind != "session" else set()

    def end(self, thing, *, taken_along=False):
        family = self.family(thing)
        self.land_copies_in(family)
        for member in family:
            if member.kind == "copy":
                self.land(member)
            member.alive, member.taken_along = False, taken_along or member is not thing

    def restart(self):
        """Restart the DSP, at a time by which every copy in flight has arrived."""
        for copy in self.in_flight():
            self.land(copy)
            copy.stale = True
        for thing in self.live():
            thing.stale |= thing.kind not in ON_HOST or thing.owner is not None

    def heap_bytes(self):
        memories = {id(b.memory): b.memory for b in self.live("buffer") if b.facts.get("has_fd")}
        return sum(pages(len(memory)) for memory in memories.values())

    def address_space_bytes(self, session):
        inside = [thing for thing in self.holding() if thing.session is session]
        memories = {id(pinned.memory): pinned.memory for each in inside for pinned in each.pins}
        sizes = [*map(len, memories.values()), *(each.facts.get("weights", 0) for each in inside)]
        return sum(map(pages, sizes))

    def vtcm_bytes(self):
        return sum(r.facts["size"] for r in self.holding("reservation") if not r.facts["yielded"])
