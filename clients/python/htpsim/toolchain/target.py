"""The Hexagon that code is written for, and the flags that make clang's x86 resemble it."""

from pathlib import Path
from typing import NamedTuple

import htpsim_c
from htpsim.toolchain import zig

SOURCES = Path(htpsim_c.__file__).parent
HEADER_FOLDERS = (
    SOURCES / "dsp" / "include",
    SOURCES / "include",
    SOURCES / "dsp" / "compiler" / "include",
)
# In debug information, this stands for htpsim's folder and zig's. Any other frame is the user's.
OWN_FILES = "/<htpsim>"
# Each object lists its target here, so that a link needs no -mv option to know the skel's.
TARGETS_SECTION = ".htpsim.targets"

ARCHITECTURES = (60, 62, 65, 66, 67, 68, 69, 71, 73, 75, 79, 81, 85)

MACHINE_FLAGS = (
    "--target=i386-unknown-linux-musl",
    "-march=haswell",
    "-fno-pic",
    # A finding's line comes from a return address, and its backtrace from the frame pointers.
    "-fno-omit-frame-pointer",
    "-fno-optimize-sibling-calls",
)
_LANGUAGE_FLAGS = (
    # Types are laid out as on Hexagon.
    "-malign-double",
    "-mlong-double-64",
    "-funsigned-char",
    "-fshort-enums",
    *("-Xclang", "-fnative-half-arguments-and-returns"),
    # An intrinsic may read a vector as lanes of any type, and rounds after each step.
    "-fno-strict-aliasing",
    "-ffp-contract=off",
)
_LIBC_FOLDERS = ("x86-linux-musl", "generic-musl", "x86-linux-any", "any-linux-any")
# The configuration with which zig builds libc++. Its headers need the same.
_LIBCXX_SETTINGS = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_THREADS=1", "HAS_THREAD_API_PTHREAD=1"),
    *("HAS_MONOTONIC_CLOCK", "HAS_TERMINAL", "HAS_MUSL_LIBC=1", "HAS_FILESYSTEM=1"),
    *("HAS_RANDOM_DEVICE", "HAS_LOCALIZATION", "HAS_UNICODE", "HAS_WIDE_CHARACTERS"),
    *("HAS_NO_STD_MODULES", "HAS_TIME_ZONE_DATABASE", "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0"),
    *("DISABLE_VISIBILITY_ANNOTATIONS", "PSTL_BACKEND_SERIAL"),
    "HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)
# Portable code would take its branches for x86 or Linux if it saw these.
_HOST_MACROS = """
    i386 __i386 __i386__ linux __linux __linux__ __gnu_linux__ unix __unix __unix__
    __MMX__ __SSE__ __SSE2__ __SSE3__ __SSSE3__ __SSE4_1__ __SSE4_2__ __SSE_MATH__ __SSE2_MATH__
    __AVX__ __AVX2__ __F16C__ __FMA__ __BMI__ __BMI2__ __LZCNT__ __POPCNT__ __PCLMUL__ __CRC32__
    __FLOAT128__ __SIZEOF_FLOAT128__
""".split()  # noqa: SIM905


class Target(NamedTuple):
    """A Hexagon architecture, such as 73 for v73, and the coprocessors that code may use."""

    arch: int = 68
    hvx_arch: int | None = None
    hvx_ieee: bool = False
    hmx: bool = False

    def macros(self) -> list[str]:
        """Return the flags that define what a compiler for this target predefines."""
        names = ["__hexagon__", "__qdsp6__", "__HEXAGON_PHYSICAL_SLOTS__=4"]
        for family in ("HEXAGON", "QDSP6"):
            names += [f"__{family}_ARCH__={self.arch}", f"__{family}_V{self.arch}__"]
        if self.hvx_arch:
            names += ["__HVX__", "__HVX_LENGTH__=128", f"__HVX_ARCH__={self.hvx_arch}"]
        if self.hvx_ieee:
            names.append("__HVX_IEEE_FP__")
        if self.hmx:
            names.append("__HMX__")
        return [f"-D{name}" for name in names]


def host_hiding_flags() -> list[str]:
    """Return the flags that undefine the macros of x86 and Linux."""
    return [f"-U{name}" for name in _HOST_MACROS]


def common_flags() -> list[str]:
    """Return the flags that the user's files and the runtime's are both compiled with."""
    return [
        *MACHINE_FLAGS,
        *_LANGUAGE_FLAGS,
        f"-fdebug-prefix-map={SOURCES}={OWN_FILES}",
        f"-fdebug-prefix-map={zig.home()}={OWN_FILES}/zig",
    ]


def header_flags(*, cxx: bool) -> list[str]:
    """Return the flags that find htpsim's headers, clang's, and those of the C or C++ library."""
    library = zig.home() / "lib"
    folders = [
        *([library / "libcxx" / "include", library / "libcxxabi" / "include"] if cxx else []),
        *HEADER_FOLDERS,
        library / "include",
        *(library / "libc" / "include" / name for name in _LIBC_FOLDERS),
    ]
    settings = [f"-D_LIBCPP_{setting}" for setting in _LIBCXX_SETTINGS if cxx]
    return ["-nostdinc", *(f"-isystem{folder}" for folder in folders), *settings]
