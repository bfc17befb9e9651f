"""The situations in which hardware answers one broken rule differently.

A violation names its case, and the rule's entry for that case gives the device's code. The names
are a closed type, so that the type checker catches a misspelling.
"""

from typing import Literal

# For `bad-argument`, the case is the name of the code with which the library rejects the value.
Rejection = Literal[
    "AEE_EALREADYLOADED",
    "AEE_EBADPARM",
    "AEE_EBADSIZE",
    "AEE_EFAILED",
    "AEE_EINVHANDLE",
    "AEE_EITEMBUSY",
    "AEE_ERPC",
    "AEE_EUNSUPPORTED",
]
Case = Literal[
    Rejection,
    "absent-dsp",
    "another-size",
    "arch",
    "argument",
    "callback",
    "chip",
    "counted",
    "foreign-skel",
    "handle",
    "host-heap",
    "inherited",
    "lacking",
    "length",
    "never-fits",
    "never-mapped",
    "not-modelled",
    "null",
    "op",
    "packet",
    "pointer",
    "pool",
    "process",
    "queued",
    "rejected",
    "session",
    "signed",
    "still-mapped",
    "sync",
    "to-fd",
    "touched",
    "unregistered",
    "vtcm",
    "waiting",
]
