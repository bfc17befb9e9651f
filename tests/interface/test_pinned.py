"""No change to the public interface passes unnoticed."""

from tests.interface import surface


def test_the_interface_is_as_pinned():
    now, pinned = (
        set(text.splitlines()) for text in (surface.as_text(), surface.PINNED.read_text())
    )
    assert pinned - now == set(), "programs depend on these; if each was only widened, `make docs`"
    assert now - pinned == set(), "run `make docs` to pin what is new"
