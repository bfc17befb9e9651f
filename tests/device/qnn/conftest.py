from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import pytest

from htpsim_device.check.checker import check_models


@pytest.fixture
def context(local):
    """A context of the `local` device."""
    return local.context()


@pytest.fixture
def check_in_process(monkeypatch):
    """Run `htpsim check` without its child process, where coverage would not see it."""

    def unforked(request):
        return nullcontext(SimpleNamespace(wait=partial(check_models, request)))

    monkeypatch.setattr("htpsim.cli.check.CheckProcess", unforked)
