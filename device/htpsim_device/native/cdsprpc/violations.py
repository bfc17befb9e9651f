"""Builds the violations that more than one C function can meet."""

from htpsim_device.core.objects import violations as lifetime_violations
from htpsim_device.core.objects.base import DeviceObject, FreedRecord
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.cases import Case, Rejection
from htpsim_device.core.reporting.findings import Subject, Violation


def rejected(
    detail: str, *subjects: Subject, code: Rejection = "AEE_EBADPARM", hint: str | None = None
) -> Violation:
    """Build the violation for an argument that the library rejects with `code`."""
    return Violation(catalogue.BAD_ARGUMENT, detail, *subjects, hint=hint, case=code)


def not_modelled(what: str) -> Violation:
    return Violation(
        catalogue.UNSUPPORTED_CALL,
        f"htpsim does not model {what}, and answers that it is unsupported.",
        case="not-modelled",
        what=what,
    )


def absent_dsp(name: str) -> Violation:
    return Violation(
        catalogue.UNSUPPORTED_CALL,
        f"the call is for the DSP {name!r}, and the simulated chip has only 'cdsp'.",
        hint="Use domain 3, which in a URI is `&_dom=cdsp`.",
        case="absent-dsp",
        dsp=name,
    )


def used_after_free(gone: FreedRecord, case: Case) -> Violation:
    """Build a use-after-free violation that also names the buffer now holding the same fd."""
    violation = lifetime_violations.used_after_end(gone)
    violation.case = case
    return violation


def inherited(obj: DeviceObject, process: str) -> Violation:
    """Build the violation for a forked child's use of its parent's memory."""
    violation = lifetime_violations.foreign(obj, process)
    violation.case = "inherited"
    violation.hint = (
        "Leave the parent's buffers alone in a child: end it with `_exit`, so that no clean-up "
        "runs twice. To share one, register it in the child with `remote_register_buf`."
    )
    return violation
