"""`QnnMem_register`: handles through which graphs use a buffer in place."""

from collections.abc import Container
from dataclasses import dataclass, field

from htpsim_device.core.api.calls import Reply, handles
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Event, Violation
from htpsim_device.fastrpc.address_space import Claim
from htpsim_device.memory.memory import Memory
from htpsim_device.memory.region import Tensor
from htpsim_device.qnn.calls import Deregister, MemType, Register, RegistrationInfo
from htpsim_device.qnn.contexts import Context, Contexts

_Key = tuple[int, str, tuple[int, ...]]
_RELEASES_REMEMBERED = 16


def _key(tensor: Tensor) -> _Key:
    return tensor.offset, tensor.dtype, tensor.shape


@dataclass(eq=False, repr=False, kw_only=True)
class Registration(DeviceObject):
    """A tensor that the graphs of one context can use without a copy."""

    kind = Kind.REGISTRATION
    on_dsp = True

    context: Context
    tensor: Tensor
    mem_type: MemType
    # The client's references, numbered. One that a graph made for its output starts with none.
    references: dict[int, None] = field(default_factory=dict)
    newest_reference: int = 0
    releases: dict[int, Event] = field(default_factory=dict)

    @property
    def leaks(self) -> bool:
        return bool(self.references)

    def users_outside(self, subtree: Container[DeviceObject]) -> list[DeviceObject]:
        """List the registration as its own user while the client holds a graph's output by it.

        That keeps the graph from being unloaded, unless the whole context is being deleted.
        """
        reused = self.implicit and self.references and self.context not in subtree
        return [self] if reused else []

    def add_reference(self) -> None:
        self.newest_reference += 1
        self.references[self.newest_reference] = None

    def info(self) -> RegistrationInfo:
        return RegistrationInfo(
            **self.identity(),
            **dict(self.tensor.info()),
            context=self.context.id,
            mem_type=self.mem_type,
            references=len(self.references),
            reference=self.newest_reference,
        )


class Registrations:
    """Handles the calls that register and deregister tensors."""

    def __init__(self, core: Core, contexts: Contexts) -> None:
        self._core = core
        self._contexts = contexts
        self._index: dict[tuple[Context, Memory], dict[_Key, Registration]] = {}

    @handles(Register)
    def register(self, call: Register) -> RegistrationInfo:
        context = self._core.objects.use(Context, call.context)
        tensor = Tensor.named_by(self._core, call)
        _require_registrable(tensor)
        registration = self._find_duplicate(context, tensor, call.mem_type)
        if registration is None:
            registration = self.register_new(context, tensor, call.mem_type, call.name)
        elif not call.reuse or _key(registration.tensor) != _key(tensor):
            raise _duplicate(tensor, registration)
        registration.add_reference()
        return registration.info()

    def register_new(
        self, context: Context, tensor: Tensor, mem_type: MemType, name: str | None
    ) -> Registration:
        """Register a tensor that is known to be no duplicate. It starts with no reference."""
        _require_registrable(tensor)
        registration = self.add(context, tensor, mem_type, name, owner=context)
        self._core.clock.advance(self._core.clock.round_trip_us())
        return registration

    @handles(Deregister)
    def deregister(self, call: Deregister) -> Reply:
        registration = self._core.objects.deletable(call)
        if not isinstance(registration, Registration):
            return Reply()
        held = registration.references
        reference = next(reversed(held), None) if call.reference is None else call.reference
        if reference is None:
            self._core.objects.delete(registration)  # It is a graph's own, so this refuses.
        elif reference not in held:
            raise _released_twice(registration, reference)
        else:
            del held[reference]
            registration.releases[reference] = self._core.call_context.event(registration.id)
            if len(registration.releases) > _RELEASES_REMEMBERED:
                del registration.releases[next(iter(registration.releases))]
            if not held and not registration.implicit:
                self._core.objects.delete(registration)
        return Reply()

    def add(
        self,
        context: Context,
        tensor: Tensor,
        mem_type: MemType,
        name: str | None,
        *,
        owner: DeviceObject,
    ) -> Registration:
        """Make a registration, pin its buffer, and charge the buffer to the context's session.

        `owner` is the context for a client's registration, and the graph for one of a graph's own
        outputs. The caller has checked for duplicates, and adds any reference.
        """
        registration = Registration(
            name=name,
            owner=owner,
            implicit=owner is not context,
            context=context,
            tensor=tensor,
            mem_type=mem_type,
        )
        self._contexts.charge(context, registration, [Claim.for_buffer(tensor.buffer)])
        self._core.objects.add(registration)
        registration.pin(tensor.buffer)
        registration.on_release(tensor.memory.hold())
        self._add_to_index(registration)
        registration.on_release(lambda: self._remove_from_index(registration))
        return registration

    def set_tensor(self, registration: Registration, tensor: Tensor) -> None:
        """Give a graph's own registration the shape of its latest result."""
        if tensor is not registration.tensor:
            self._remove_from_index(registration)
            registration.tensor = tensor
            self._add_to_index(registration)

    def _find_duplicate(
        self, context: Context, tensor: Tensor, mem_type: MemType
    ) -> Registration | None:
        """Return the existing registration that a new one for `tensor` would duplicate."""
        others = self._index.get((context, tensor.memory))
        if not others:
            return None
        # One of type `ion` is always alone, so the oldest is the only one to look at.
        oldest = next(iter(others.values()))
        return others.get(_key(tensor), oldest if "ion" in (mem_type, oldest.mem_type) else None)

    def _add_to_index(self, registration: Registration) -> None:
        siblings = self._index.setdefault((registration.context, registration.tensor.memory), {})
        siblings.setdefault(_key(registration.tensor), registration)

    def _remove_from_index(self, registration: Registration) -> None:
        """Stop finding a registration as a duplicate, and drop the cached runs of its context."""
        registration.context.cached_runs.clear()
        place, key = (registration.context, registration.tensor.memory), _key(registration.tensor)
        if self._index.get(place, {}).get(key) is registration:
            del self._index[place][key]
            if not self._index[place]:
                del self._index[place]


def _require_registrable(tensor: Tensor) -> None:
    tensor.buffer.require_fd("registered")
    tensor.require_aligned()


def _duplicate(tensor: Tensor, earlier: Registration) -> Violation:
    if _key(earlier.tensor) == _key(tensor):
        detail = f"{tensor} is already registered in {earlier.context}, as {earlier.with_origin}."
        hint = (
            f"Use {earlier.id} again: one handle serves every graph of the context, run after "
            "run. Pass `reuse` to get that handle in place of this error."
        )
    else:
        detail = (
            f"{tensor} cannot be registered in {earlier.context}: with mem_type 'ion' an fd has "
            f"one handle, and fd {tensor.buffer.fd} has {earlier.with_origin}, "
            f"for {earlier.tensor.type}."
        )
        hint = (
            f"{earlier.id} cannot stand for another shape or type. "
            "Register both tensors with mem_type 'custom', which gives each its own handle."
        )
    return Violation(
        catalogue.DUPLICATE_REGISTRATION,
        detail,
        earlier,
        tensor.buffer,
        earlier.context,
        hint=hint,
        registration=earlier.id,
        registered_at=earlier.created.site,
        offset=tensor.offset,
        dtype=tensor.dtype,
        shape=list(tensor.shape),
        size=tensor.size_bytes,
    )


def _released_twice(registration: Registration, reference: int) -> Violation:
    release = registration.releases.get(reference)
    return Violation(
        catalogue.DOUBLE_FREE,
        f"reference {reference} to {registration.with_origin} is given up, but "
        + (f"that was already done at {release.place}." if release else "it is not held."),
        registration,
        hint="Each `reuse` gives one reference, which is closed once. Others still hold theirs.",
        events=[release] if release else [],
        reference=reference,
    )
