"""Native crops, the faithful order and its codec chain."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cfi
from cfi import CfiError
from cfi.shards.store import ShardSet
from cfi.shards.video import Sampling, read_footage, write_video
from cfi.shards.video.chain import Chain
from cfi.train.data import open_source
from support.jobs import contents, settings
from support.videos import as_clip, scene

pytestmark = pytest.mark.usefixtures("tiny")
FAITHFUL = ("faithful.enabled=true", "shards.reconstructions=false", "faithful.sizes=48")


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    for seed in range(3):
        write_video(folder / f"{seed}.mp4", as_clip(scene(96, 64, 96, seed=seed)), fps=24)
    return folder


def test_the_native_view_is_the_unscaled_centre(footage, tmp_path):
    cfi.generate_shards(footage, out=tmp_path, settings=settings("shards.counterfactuals=0"))
    for sample in ShardSet(tmp_path):
        whole = cfi.read_clip(footage / sample.record.file, frames=4, size=64)
        assert torch.equal(sample.pixels("native"), whole[..., 16:48, 16:48])


def test_the_vae_sees_consecutive_frames_and_both_of_a_pair_get_one_chain(
    footage, tmp_path, monkeypatch
):
    shapes = []

    def changing_nothing(clips, _):
        shapes.append(tuple(clips.shape))
        return clips

    monkeypatch.setattr("cfi.intervention.pool.VaePool.get", lambda *_: changing_nothing)
    own = settings(*FAITHFUL, "shards.windows=2", "fusion.high_fraction=0")
    cfi.generate_shards(footage, out=tmp_path, settings=own)
    assert shapes == [(1, 32, 3, 48, 48)] * 6
    for sample in ShardSet(tmp_path):
        twin, made = (sample.record.views[name] for name in ("twin0", "cf0"))
        assert (twin.role, made.made_from, len(made.codec_steps)) == ("real", "twin0", 3)
        assert twin.codec_steps == made.codec_steps
        assert torch.equal(sample.pixels("twin0"), sample.pixels("cf0"))
        apart = (sample.pixels("twin0").float() - sample.pixels()).abs().mean()
        assert 0 < apart < 15


def test_training_pairs_a_counterfactual_with_its_twin(footage, tmp_path):
    for out, workers in (("a", 0), ("b", 3)):
        own = settings(*FAITHFUL, "shards.counterfactuals=2", f"workers={workers}")
        cfi.generate_shards(footage, out=tmp_path / out, settings=own)
    assert contents(tmp_path / "a", "*.tar") == contents(tmp_path / "b", "*.tar")
    source = open_source(tmp_path / "a", own, workers=0)
    for example in source.stream({item.key for item in source.items}, 0):
        twin, made = example.pair
        assert twin.key == made.key.replace("/cf", "/twin") != example.original.key


@pytest.mark.parametrize("other", ["shards.reconstructions=true", "clip.seconds=null"])
def test_what_the_faithful_order_cannot_do_is_refused(footage, tmp_path, other):
    with pytest.raises(CfiError, match=r"faithful\.enabled=false"):
        cfi.generate_shards(footage, out=tmp_path, settings=settings(*FAITHFUL, other))


@given(st.integers(0, 999))
def test_a_chain_repeats_and_keeps_the_time(footage, seed):
    sampling = Sampling(4, 0.5, 32)
    before = next(read_footage(footage / "0.mp4", sampling))
    chain = Chain.draw(seed, scale=(0.3, 1), repeats=0.5, codecs=("h264", "h265"), crf=(18, 28))
    after = chain(before)
    assert after.times == pytest.approx(before.times, abs=1e-3)
    assert after.info.height == round(64 * chain.scale)
    assert torch.equal(after.window(sampling).pixels, chain(before).window(sampling).pixels)


def test_the_codecs_alone_earn_nothing(footage, tmp_path, monkeypatch):
    monkeypatch.setattr("cfi.intervention.pool.VaePool.get", lambda *_: lambda clips, _: clips)
    same = ("fusion.high_fraction=0", "faithful.crf=40", "train.degrade=0", "probe.vote=0")
    own = settings(*FAITHFUL, *same, "adaptation=frozen")
    cfi.generate_shards(footage, out=tmp_path / "shards", settings=own)
    run = cfi.train_detector(tmp_path / "shards", out=tmp_path / "run", settings=own)
    assert run.calibration.real_logits == pytest.approx([0] * 3, abs=0.01)
