import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder, whose name needs escaping in a URI."""
    folder = tmp_path / "my project é"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
