"""Qualcomm's own compiler, run in a child process with a time limit.

The compiler comes with the optional package `onnxruntime-qnn`. It prints to the standard streams,
can crash, and cannot be interrupted, so it is kept out of htpsim's process.
"""

import contextlib
import importlib.util
import json
import re
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.errors import DeviceError, InvalidRequest
from htpsim_device.core.reporting.format import MIB, format_bytes
from htpsim_device.core.settings import Settings

DEFAULT_TIMEOUT_S = 600.0
_CHILD = Path(__file__).with_name("qnn_compiler_child.py")
_EXIT_WAIT_S = 5
_MOST_CAUSE_CHARACTERS = 600
_PROVIDER_FAILED = re.compile(r"GetCapability\(\) for \w+ failed with error: (.*)")


class CompilerError(DeviceError):
    """Qualcomm's compiler gave no answer for a model."""


class CompilerMissing(CompilerError):
    """The extra `qnn` is not installed."""


class CompilerTimedOut(CompilerError):
    """The compiler ran past its time limit, and was stopped."""


class CompilerCrashed(CompilerError):
    """The compiler's process died."""


class CompilerRefused(CompilerError):
    """The compiler, or ONNX Runtime before it, rejected the whole model or the chip."""


class CpuNode(Record):
    """A node that the compiler left to the CPU."""

    name: str
    op: str
    reason: str = Field(description="In the provider's own words.")


class CompilerResult(Record):
    """What Qualcomm's compiler made of a model, after ONNX Runtime had simplified it."""

    provider_version: str
    qnn_version: str
    partitions: int = Field(description="0 if HTP takes no node.")
    htp_ops: dict[str, int] = Field(description="How many nodes of each operator are on HTP.")
    cpu_nodes: list[CpuNode]
    binary_bytes: int = Field(description="The context binary, which is mostly weights.")
    spill_fill_bytes: int = Field(description="The most that any partition needs.")


class QnnCompiler:
    """Compiles models one after another. Use it in a `with` block.

    The child process takes a second or two to start, so it is kept between models. After a crash
    or a timeout, the next model gets a new one.
    """

    def __init__(self, timeout_s: float = DEFAULT_TIMEOUT_S) -> None:
        if importlib.util.find_spec("onnxruntime_qnn") is None:
            raise CompilerMissing(
                "Qualcomm's compiler is not installed; get it with `pip install 'htpsim[qnn]'`"
            )
        self._timeout_s = timeout_s
        self._child: subprocess.Popen[bytes] | None = None
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115  (`close` closes it.)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop_child()
        self._log.close()

    def compile(
        self,
        model: Path,
        chip: Settings,
        *,
        vtcm_bytes: int | None = None,
        dims: Mapping[str, int] | None = None,
    ) -> CompilerResult:
        """Compile an ONNX file for `chip`, with all of the chip's VTCM unless told otherwise.

        `dims` fixes named dimensions. Any other one varies, which puts its nodes on the CPU.
        """
        vtcm_bytes = vtcm_bytes or chip.vtcm_bytes
        if vtcm_bytes % MIB:
            raise InvalidRequest(
                f"Qualcomm's compiler takes VTCM in whole MiB, not {format_bytes(vtcm_bytes)}"
            )
        self._log.truncate(0)
        with tempfile.TemporaryDirectory(prefix="htpsim-qnn-") as folder:
            reply = self._ask(
                model=str(model.absolute()),
                folder=folder,
                soc_model=chip.soc_model,
                arch=chip.arch.removeprefix("v"),
                vtcm_mib=vtcm_bytes // MIB,
                dims=dict(dims or {}),
            )
        if cause := reply.get("error") or self._logged_failure():
            raise CompilerRefused(f"Qualcomm's compiler refused the model: {_one_line(cause)}")
        return CompilerResult.model_validate(reply)

    def _ask(self, **request: object) -> dict[str, Any]:
        """Send the child one line of JSON, and wait for the line that it answers with."""
        child = self._running_child()
        assert child.stdin
        assert child.stdout
        with contextlib.suppress(BrokenPipeError):  # The missing reply reports a dead child.
            child.stdin.write(json.dumps(request).encode() + b"\n")
            child.stdin.flush()
        if not select.select([child.stdout], [], [], self._timeout_s)[0]:
            self._stop_child()
            raise CompilerTimedOut(
                f"Qualcomm's compiler did not finish in {self._timeout_s:g} s, and was stopped"
            )
        line = child.stdout.readline()
        if not line.endswith(b"\n"):
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_EXIT_WAIT_S)
            self._stop_child()
            last_words = self._logged().strip().rpartition("\n")[2]
            raise CompilerCrashed(
                f"Qualcomm's compiler {_how_it_ended(child.returncode)}"
                + (f". The last thing it printed was: {_one_line(last_words)}" * bool(last_words))
            )
        reply: dict[str, Any] = json.loads(line)
        return reply

    def _running_child(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            # -P keeps this package's modules from hiding others of the same name.
            self._child = subprocess.Popen(
                [sys.executable, "-P", _CHILD],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
        return self._child

    def _stop_child(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with contextlib.suppress(BrokenPipeError), child:  # Leaving closes its pipes.
                child.kill()
            child.wait()

    def _logged(self) -> str:
        """Return what the child has printed since the present model was sent to it."""
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    def _logged_failure(self) -> str | None:
        """Return the reason why the QNN provider could not start, if the log has one.

        ONNX Runtime raises no error in that case. It logs the reason and uses the CPU.
        """
        found = _PROVIDER_FAILED.search(self._logged())
        return found[1] if found else None


def _how_it_ended(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    cause = f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return cause + ", as happens when memory runs out" * (status == -signal.SIGKILL)


def _one_line(text: str) -> str:
    """Shorten a program's output to one line, without its colour codes."""
    return " ".join(re.sub(r"\x1b\[[0-9;]*m", "", text).split())[:_MOST_CAUSE_CHARACTERS]
