import pytest


@pytest.fixture(autouse=True)
def _always_in_own_cache(own_cache):
    """Every test here builds or loads the library."""
