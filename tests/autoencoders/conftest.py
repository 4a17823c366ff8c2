import pytest
import torch

from cfi.models.autoencoders import AUTOENCODERS, load_autoencoder
from support.autoencoders import save_tiny, tiny_diffusers


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """An empty CFI_WEIGHTS."""
    folder = tmp_path / "weights"
    folder.mkdir()
    monkeypatch.setenv("CFI_WEIGHTS", str(folder))
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Load a tiny model by its registry name or its diffusers class, through the real loader."""
    folder = tmp_path_factory.mktemp("tiny")
    saved = set()

    def load(name, dtype=torch.float32, **config):
        if name not in AUTOENCODERS:
            model, name = tiny_diffusers(name, **config), str(tmp_path_factory.mktemp("class"))
            model.save_pretrained(name)
        elif name not in saved:
            save_tiny(name, folder)
            saved.add(name)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CFI_WEIGHTS", str(folder))
            return load_autoencoder(name, device=torch.device("cpu"), dtype=dtype)

    return load
