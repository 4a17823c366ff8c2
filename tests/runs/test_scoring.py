import json
import shutil

import numpy as np
import pytest
import torch

import cfi
from cfi import CfiError
from cfi.models import VPVP
from cfi.models.backbones import load_backbone
from cfi.models.weights import Snapshot
from cfi.shards.datasets import find_videos
from cfi.shards.video import Sampling, read_window
from cfi.train.evaluation import read_scores, score_videos
from cfi.train.runs import loading
from cfi.train.runs.published import PUBLISHED
from support import backbones
from support.jobs import frames_of, make_footage, settings, write_frames

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture
def scorer(made, tiny):
    return cfi.load_detector(made / "run", device="cpu", precision="float32")


def test_a_video_has_one_score_alone_and_in_a_dataset(scorer, made, tmp_path):
    cfi.evaluate(made / "run", made / "test", out=tmp_path, settings=settings("workers=2"))
    rows = read_scores(tmp_path / "scores.csv", threshold=0.5).rows
    assert [scorer.predict(made / "test" / row.name).score for row in rows] == [
        r.score for r in rows
    ]


def test_the_generated_seconds_of_a_long_video_are_named(scorer, tmp_path):
    scorer.threshold = 0.5  # between the classes; the stored one lets some real windows pass
    parts = [frames_of(3 + i, generated=i in (2, 3)) for i in range(6)]
    prediction = scorer.predict(write_frames(tmp_path / "long.mp4", np.concatenate(parts)))
    assert [(w.start, w.end) for w in prediction.windows] == [(t, t + 2) for t in range(0, 12, 2)]
    assert prediction.flagged == ((4, 8),)


def test_false_alarms_do_not_grow_with_length(scorer):
    rng = np.random.default_rng(0)
    threshold = scorer.curve(1.645)  # 5% of single windows pass it

    def alarms(windows):
        logits = 0.8 * rng.normal(size=(2000, 1)) + 0.6 * rng.normal(size=(2000, windows))
        return np.mean([scorer.combine(video) > threshold for video in logits])

    assert alarms(100) < alarms(1) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize(("threshold", "score"), [(0.2, 0.2), (0.9, 0.5)])
def test_a_frozen_clip_is_not_judged(scorer, tmp_path, threshold, score):
    frames, scorer.threshold = frames_of(0), threshold
    assert scorer.predict(write_frames(tmp_path / "moving.mp4", frames)).caution is None
    frozen = scorer.predict(write_frames(tmp_path / "set/real/frozen.mp4", frames[[0] * 8]))
    assert (frozen.score, frozen.verdict, frozen.flagged) == (score, "real", ())
    assert "nothing moves" in frozen.caution
    assert score_videos([scorer], find_videos(tmp_path / "set"))[0].rows[0].score == score


def test_the_user_chooses_the_false_alarm_rate(scorer, made):
    assert cfi.load_detector(made / "run", false_alarm_rate=0.5).threshold < scorer.threshold
    with pytest.raises(CfiError, match="needs the scores of 99 real videos"):
        cfi.load_detector(made / "run", false_alarm_rate=0.01)


def test_calibrating_moves_the_threshold_and_leaves_out_training_videos(scorer, made, tmp_path):
    own = make_footage(tmp_path / "own", reals=9, fakes=0, seed=700)
    videos = list(own.rglob("*.mp4"))
    shutil.copy(made / "footage/real/cam-0/0.mp4", own / "real/cam-0/seen.mp4")
    run = cfi.calibrate(
        made / "run", own, out=tmp_path / "run", false_alarm_rate=0.2, settings=settings()
    )
    assert len(run.calibration.real_logits) == 9
    new = cfi.load_detector(tmp_path / "run", precision="float32")
    assert sum(clip.use == "calibration" for clip in new.training_clips) == 9
    predictions = [new.predict(video) for video in videos]
    assert [p.score for p in predictions] == [scorer.predict(video).score for video in videos]
    assert new.threshold == sorted(p.score for p in predictions)[-2]
    assert "20.0% false alarms, set on 9 real videos" in (tmp_path / "run/README.md").read_text()


def test_a_run_loads_from_a_hub_id(scorer, made, monkeypatch):
    monkeypatch.setattr(loading, "snapshot", lambda *_, **__: Snapshot(made / "run", "abc"))
    assert cfi.load_detector("someone/detector").threshold == scorer.threshold
    with pytest.raises(CfiError, match="There is no run at"):
        cfi.load_detector(made / "typo")


def test_a_newer_or_incomplete_run_is_refused(made, tmp_path):
    run = shutil.copytree(made / "run", tmp_path / "run")
    backbones.edit_json(run / "run.json", format_version=2)
    with pytest.raises(CfiError, match="format version 2"):
        cfi.load_detector(run)
    (run / "head.safetensors").unlink()
    with pytest.raises(CfiError, match=r"head\.safetensors is missing"):
        cfi.load_detector(run)


def test_a_run_names_no_path_of_the_machine(made):
    texts = [
        p.read_text() for p in (made / "run").rglob("*") if p.suffix in (".json", ".yaml", ".md")
    ]
    assert len(texts) == 6 and not any(str(made.parent) in text for text in texts)
    assert len(json.loads((made / "run/training_clips.json").read_text())) == 36


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_released_head_loads_by_name_or_file_and_can_be_calibrated(
    name, made, tmp_path, monkeypatch
):
    monkeypatch.setenv("CFI_WEIGHTS", str(tmp_path))
    backbones.save_tiny("videomae", tmp_path)
    backbone = load_backbone("videomae")
    readout, fc = VPVP(backbone.dim), torch.nn.Linear(256, 1)
    state = readout.state_dict() | fc.state_dict(prefix="fc.")
    modules = {"agg.mlp.0", "agg.mlp.2", "proj_z", "proj_r", "conv", "fc"}
    assert {key.rpartition(".")[0] for key in state} == modules
    file = tmp_path / PUBLISHED[name].file.split("/")[-1]
    torch.save(state if "aigvd" in name else {"state_dict": state}, file)

    video = made / "footage/real/cam-0/0.mp4"
    pixels = read_window(video, Sampling(4, None, 32, "square")).pixels
    expected = fc(readout(backbone(pixels[None] / 255).tokens)).sigmoid().item()
    for given in (name, file):
        prediction = cfi.load_detector(given, precision="float32").predict(video)
        assert (prediction.score, prediction.calibrated) == (
            pytest.approx(expected, abs=1e-5),
            False,
        )
    cfi.calibrate(name, made / "footage/real", out=tmp_path / "run", settings=settings())
    prediction = cfi.load_detector(tmp_path / "run", precision="float32").predict(video)
    assert (prediction.score, prediction.false_alarm_rate) == (
        pytest.approx(expected, abs=1e-5),
        0.05,
    )


def test_a_head_that_holds_code_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CFI_WEIGHTS", str(tmp_path))
    backbones.save_tiny("videomae", tmp_path)
    torch.save({"fc.weight": shutil.which}, tmp_path / "head.pt")
    with pytest.raises(CfiError, match="more than plain tensors"):
        cfi.load_detector(tmp_path / "head.pt")
