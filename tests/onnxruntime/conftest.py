import pytest

from tests.onnxruntime.models import save_all


@pytest.fixture(scope="module", autouse=True)
def _in_own_cache(native_folder):
    """Every test here builds or loads the libraries, and some do so once for their module."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(native_folder))
        patch.delenv("CC", raising=False)
        yield


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return save_all(tmp_path_factory.mktemp("models"))
