import pytest


@pytest.fixture
def context(local):
    """A context of the `local` device."""
    return local.context()
