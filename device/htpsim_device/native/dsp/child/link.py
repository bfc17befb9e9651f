"""Starts and ends a skel's process."""

import contextlib
import json
import os
import signal
import subprocess
import threading
import weakref
from collections import Counter
from functools import partial
from pathlib import Path

from htpsim_device.core.api.errors import InvalidRequest, LimitExceeded
from htpsim_device.core.frames import receive_frame
from htpsim_device.kernels.skel import Skel
from htpsim_device.memory import memfd
from htpsim_device.memory.pages import Pages
from htpsim_device.native.dsp.calls import Stack
from htpsim_device.native.dsp.child.call_threads import CallThreads, SentRequest
from htpsim_device.native.dsp.child.connections import PairedSocket, connected_pair, event_header
from htpsim_device.native.dsp.child.outbox import Outbox
from htpsim_device.native.dsp.child.requests import Requests
from htpsim_device.native.dsp.child.symbols import symbols_of
from htpsim_device.native.dsp.link import LinkTerms, SkelRequest

_STACKS_WITHIN_S = 5
_memfds: weakref.WeakKeyDictionary[Skel, int] = weakref.WeakKeyDictionary()


class ChildLink:
    """The link to a real DSP process, which starts at the first call."""

    def __init__(self, terms: LinkTerms) -> None:
        self._skel = terms.skel
        self._symbols = partial(symbols_of, terms.skel, hide_folders=terms.hide_folders)
        self._owner_pid = os.getpid()
        self._events, self._their_events = connected_pair()
        self._outbox = Outbox(self._events)
        self._requests = Requests(terms, self._outbox, self._symbols)
        self._call_threads = CallThreads(self._outbox)
        self._lock = threading.RLock()  # For the three fields below.
        self._child: subprocess.Popen[bytes] | None = None
        self._started = self._stopped = False

    def push(
        self, event: str, pages: Pages | None = None, /, payload: bytes = b"", **fields: object
    ) -> None:
        descriptor = pages.require_descriptor() if pages else None
        if self._is_ours():
            self._outbox.send(event_header(event, **fields), payload, descriptor, pages)

    def call(self, request: SkelRequest) -> SentRequest:
        if not self._is_ours():
            raise InvalidRequest(
                f"{self._skel.facts.file} was opened before this process was forked, and its DSP "
                "process belongs to the parent. Make a new Device in the child."
            )
        with self._lock:
            if not (self._started or self._stopped):
                threading.Thread(target=self._serve, name="htpsim-dsp", daemon=True).start()
                self._started = True
        return self._call_threads.call(request)

    def stacks(self, host_call: int) -> list[Stack]:
        try:
            ours, theirs = connected_pair()
        except LimitExceeded:  # The call must time out all the same.
            return []
        self._outbox.send(event_header("send_stacks"), b"", theirs.fileno(), theirs)
        del theirs  # So that the process's hanging up ends the list.
        threads = []
        with ours, contextlib.suppress(OSError, ValueError):
            ours.settimeout(_STACKS_WITHIN_S)
            while True:
                threads.append(json.loads(receive_frame(ours).header))
        threads.sort(key=lambda thread: thread["host_call"] != host_call)
        counts = Counter(tuple(self._symbols().backtrace(thread)) for thread in threads)
        return [Stack(sites=sites, threads=count) for sites, count in counts.items() if sites]

    def is_debugged(self) -> bool:
        if os.environ.get("HTPSIM_DSP_WAIT"):  # The process waits for a debugger at its start.
            return True
        with contextlib.suppress(OSError):
            if child := self._child:
                return b"\nTracerPid:\t0\n" not in Path(f"/proc/{child.pid}/status").read_bytes()
        return False

    def stop(self) -> None:
        if not self._is_ours():
            return
        with self._lock:
            self._stopped = True
            if self._child:
                self._child.kill()
            elif not self._started:
                self._disconnect()

    def _is_ours(self) -> bool:
        """Tell whether this is the process that made the link, and not a fork of it."""
        return os.getpid() == self._owner_pid

    def _serve(self) -> None:
        """Run the process to its end. If this thread ends first, for any cause, Linux kills it."""
        try:
            reason = _why_it_ended(self._run())
        except OSError as error:
            reason = f"its process, a 32-bit x86 program, cannot be started ({error.strerror})"
        except LimitExceeded as error:
            reason = str(error)
        if not self._stopped:
            self._requests.report_crash(reason)
        self._disconnect()

    def _run(self) -> int:
        """Start the process, answer its requests, and return its exit status."""
        ours, theirs = connected_pair()
        with theirs, self._their_events:
            child = _spawn(self._skel, theirs, self._their_events)
        with self._lock:
            self._child = child
        with ours:
            if not self._stopped:
                self._requests.answer_all(ours)
            child.kill()
        return child.wait()

    def _disconnect(self) -> None:
        self._their_events.close()
        self._events.close()
        self._call_threads.idle.clear()


def _spawn(skel: Skel, requests: PairedSocket, events: PairedSocket) -> subprocess.Popen[bytes]:
    program, sockets = _in_memory(skel), (requests.fileno(), events.fileno())
    return subprocess.Popen(
        [skel.facts.file],
        executable=f"/proc/self/fd/{program}",
        env=os.environ | {"HTPSIM_DSP_CHANNEL": " ".join(map(str, (*sockets, os.getpid())))},
        stdin=subprocess.DEVNULL,
        pass_fds=(program, *sockets),
        start_new_session=True,  # Ctrl-C is for the host's program, and is no crash of the DSP.
    )


def _in_memory(skel: Skel) -> int:
    """Return a memfd of the skel, whose own file may have changed, or may not be executable."""
    if skel not in _memfds:
        descriptor = memfd.create("htpsim-skel")
        weakref.finalize(skel, os.close, descriptor).atexit = False
        with os.fdopen(descriptor, "wb", closefd=False) as file:
            file.write(skel.program)
        _memfds[skel] = descriptor
    return _memfds[skel]


def _why_it_ended(status: int) -> str:
    if status >= 0:
        return f"its process exited with status {status}"
    return f"its process was ended by signal {-status} ({signal.strsignal(-status)})"
