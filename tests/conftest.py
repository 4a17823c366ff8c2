from pathlib import Path

import pytest
from hypothesis import settings

import cfi
from support import autoencoders, backbones, jobs

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real test videos and weights in ../shared")
    return folder


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """A folder with tiny random stand-ins for the two models of the `small` preset."""
    folder = tmp_path_factory.mktemp("weights")
    autoencoders.save_tiny("sd-vae-ft-mse", folder)
    backbones.save_tiny("dinov2-small", folder)
    return folder


@pytest.fixture
def tiny(tiny_weights, monkeypatch):
    monkeypatch.setenv("CFI_WEIGHTS", str(tiny_weights))


@pytest.fixture(scope="session")
def made(tiny_weights, tmp_path_factory):
    """Footage, its shards, a run trained on them and videos to test it on. Read-only."""
    root = tmp_path_factory.mktemp("made")
    jobs.make_footage(root / "footage", reals=24, fakes=12)
    jobs.make_footage(root / "test", reals=8, fakes=8, seed=500, generators=("gen-a", "new"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFI_WEIGHTS", str(tiny_weights))
        cfi.generate_shards(root / "footage", out=root / "shards", settings=jobs.settings())
        longer = jobs.settings("train.frozen_epochs=12", "data.validation=0.5")
        cfi.train_detector(root / "shards", out=root / "run", settings=longer)
    return root
