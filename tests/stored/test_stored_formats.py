"""What a release has stored must open in every later one. Never rewrite these folders."""

import hashlib
import json
from pathlib import Path

import pytest

import cfi
from cfi.shards.store import ShardSet
from support.jobs import settings

VERSIONS = sorted(Path(__file__).parent.glob("v*"))


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, monkeypatch):
    monkeypatch.setenv("CFI_WEIGHTS", str(request.param / "weights"))
    return request.param, json.loads((request.param / "expected.json").read_text())


def test_the_shards_give_the_same_pixels_and_the_run_the_same_scores(stored):
    folder, expected = stored
    detector = cfi.load_detector(folder / "run", device="cpu", precision="float32")
    pixels, scores = hashlib.sha256(), []
    for sample in ShardSet(folder / "shards"):
        for clip in map(sample.pixels, sample.record.views):
            pixels.update(clip.numpy())
            scores.append(detector.combine([detector.score(clip).logit]))
    assert pixels.hexdigest() == expected["pixels"]
    assert scores == pytest.approx(expected["scores"], abs=1e-4)
    assert detector.threshold == pytest.approx(expected["threshold"])
    assert len(detector.training_clips) == 6


def test_the_shards_still_train_and_the_configs_still_load(stored, tmp_path):
    folder, _ = stored
    run = cfi.train_detector(folder / "shards", out=tmp_path, settings=settings())
    assert run.training.real_sources == {"cam-0": 2, "cam-1": 2}
    for name in ("shards", "run"):
        assert cfi.load_settings(config=folder / name / "config.yaml").clip.size == 32
