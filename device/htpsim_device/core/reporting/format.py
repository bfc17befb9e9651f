"""Formats sizes, tensor types and lists for messages."""

import difflib
from collections.abc import Iterable, Sequence

KIB = 2**10
MIB = 2**20
GIB = 2**30


def format_size(size_bytes: int) -> str:
    """Format a size briefly, for a table: `588 KiB`."""
    for unit_bytes, unit in ((2**40, "TiB"), (GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size_bytes >= unit_bytes:
            return f"{round(size_bytes / unit_bytes, 2):g} {unit}"
    return f"{size_bytes} B"


def format_bytes(size_bytes: int) -> str:
    """Format a size exactly, for a sentence: `602112 bytes (588 KiB)`."""
    count = plural(size_bytes, "byte")
    return count if size_bytes < 16 * KIB else f"{count} ({format_size(size_bytes)})"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def tensor_type(dtype: str, shape: Sequence[int | str | None] | None) -> str:
    """Format a tensor's type as `float32[1, 3, 224, 224]`, with `?` for an unknown size."""
    sizes = "..." if shape is None else ", ".join("?" if n is None else str(n) for n in shape)
    return f"{dtype}[{sizes}]"


def join_words(items: Iterable[object], *, most: int = 8, count: int | None = None) -> str:
    """Join items as `a, b and c`, naming at most `most` so that a message stays readable.

    Give `count` if `items` are only the first of that many.
    """
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{(count or len(words)) - most} more"]
    if len(words) < 2:
        return words[0] if words else "none"
    return f"{', '.join(words[:-1])} and {words[-1]}"


def quoted(names: Iterable[str], *, most: int = 8) -> str:
    """Join names as `'a', 'b' and 'c'`, naming at most `most`."""
    return join_words(map(repr, names), most=most)


def nearest(word: str, choices: Iterable[str], *, most: int = 3) -> list[str]:
    """Return the choices that look most like `word`, ignoring letter case."""
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_folded, most, cutoff=0)
    return [by_folded[match] for match in matches]


def printable(text: object) -> str:
    """Escape the control characters in `text`, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))
