"""Every registry row and every preset runs generate, train and evaluate, on tiny random weights."""

import pytest

import cfi
from cfi.models.autoencoders import AUTOENCODERS
from cfi.models.backbones import BACKBONES
from cfi.presets import PRESETS
from support import autoencoders, backbones
from support.jobs import make_footage, settings


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    return make_footage(tmp_path_factory.mktemp("footage"), reals=2, fakes=2)


@pytest.fixture
def whole_job(footage, tmp_path, monkeypatch):
    monkeypatch.setenv("CFI_WEIGHTS", str(tmp_path / "weights"))
    # The page is the same for every model, and takes longer than all the rest.
    monkeypatch.setattr("cfi.train.report.page.build_report", lambda *_, **__: {})

    def run(own, *, online=False):
        backbones.save_tiny(own.backbone, tmp_path / "weights")
        for name in own.vae.pool:
            autoencoders.save_tiny(name, tmp_path / "weights")
        if not online:
            assert not cfi.generate_shards(footage, out=tmp_path / "shards", settings=own).skipped
        data = footage if online else tmp_path / "shards"
        trained = cfi.train_detector(data, out=tmp_path / "run", settings=own)
        (result,) = cfi.evaluate(
            tmp_path / "run", footage, out=tmp_path / "report", settings=own
        ).runs
        assert (result.figures.reals, result.figures.generated) == (2, 2)
        assert 0 <= result.figures.mean_auc.value <= 1
        return trained

    return run


@pytest.mark.parametrize("name", AUTOENCODERS)
def test_autoencoder(whole_job, name):
    assert whole_job(settings(f"vae.pool={name}", "adaptation=frozen")).training.vaes == [name]


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize("adaptation", ["lora", "full"])
def test_backbone(whole_job, name, adaptation):
    own_feature = name.startswith(("demamba", "npr")) or adaptation == "full"
    adaptation = "frozen" if (name, adaptation) == ("npr", "lora") else adaptation
    chosen = [f"backbone={name}", f"adaptation={adaptation}", *["readout=pooled"] * own_feature]
    assert whole_job(settings(*chosen)).model.backbone == name


@pytest.mark.parametrize("preset", PRESETS)
def test_preset(whole_job, preset):
    trained = whole_job(settings(preset=preset), online=preset == "g2vd")
    # Two stored counterfactuals use at most two members of a pool.
    assert len(trained.training.vaes) == {"default": 2, "small": 1, "g2vd": 14, "vpvp": 0}[preset]


@pytest.mark.parametrize("adaptation", ["lora", "full"])
def test_vpvp_with_a_tuned_backbone(whole_job, adaptation):
    trained = whole_job(settings(f"adaptation={adaptation}", preset="vpvp"), online=True)
    assert (trained.model.sampling.seconds, trained.model.sampling.fit) == (None, "square")
