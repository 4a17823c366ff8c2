import pytest

from cfi.models.backbones import load_backbone
from support.backbones import FRAMES, SIZE, save_tiny


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    return tmp_path_factory.mktemp("backbones")


@pytest.fixture
def tiny(tiny_weights, monkeypatch):
    """Loads a registry name from its tiny checkpoint, which all tests share."""
    monkeypatch.setenv("CFI_WEIGHTS", str(tiny_weights))

    def load(name, frames=FRAMES, size=SIZE):
        save_tiny(name, tiny_weights)
        return load_backbone(name, frames=frames, size=size)

    return load


@pytest.fixture
def own_copy(tmp_path, monkeypatch):
    """Writes a tiny checkpoint that a test may change, and returns its folder."""
    monkeypatch.setenv("CFI_WEIGHTS", str(tmp_path / "weights"))
    return lambda name: save_tiny(name, tmp_path / "weights")
