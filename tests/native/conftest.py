from functools import cache

import pytest

from tests.native.building import compile_c


@pytest.fixture(scope="session")
def native_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("native")


@pytest.fixture(autouse=True)
def own_cache(native_folder, monkeypatch):
    """The library is built once for all these tests, and not in the user's cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(native_folder))
    monkeypatch.delenv("CC", raising=False)


@pytest.fixture(scope="session")
def built(native_folder):
    """Gives the program of a source file."""
    return cache(lambda source, **options: compile_c(source, native_folder, **options))
