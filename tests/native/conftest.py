from functools import cache

import pytest

from tests.native.building import compile_c


@pytest.fixture(autouse=True)
def _always_in_own_cache(own_cache):
    """Every test here builds or loads the library."""


@pytest.fixture(scope="session")
def built(native_folder):
    """A function that compiles a source file once, and returns the program's path."""
    return cache(lambda source, **options: compile_c(source, native_folder, **options))
