import json
import shutil
import signal

import pytest
import torch
from safetensors.torch import load_file

import cfi
from cfi import CfiError
from cfi.models.detector import Detector
from cfi.train.fitting import checkpoint, loop
from cfi.train.fitting.schedule import cosine, plateau
from cfi.train.fitting.validation import Validation
from support.jobs import contents, settings

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture
def train(made, tmp_path):
    def run(*overrides, out="run", data="shards", **options):
        own = settings(*overrides)
        return cfi.train_detector(made / data, out=tmp_path / out, settings=own, **options)

    return run


def history(folder):
    return json.loads((folder / "history.json").read_text())


def test_the_whole_path_learns_and_marks_what_it_saw(made, tmp_path):
    (result,) = cfi.evaluate(made / "run", made / "test", out=tmp_path, settings=settings()).runs
    generators = {each.name: each for each in result.figures.generators}
    assert (generators["gen-a"].seen, generators["new"].seen) == (True, False)
    assert result.figures.transfer_auc.value == generators["new"].auc.value > 0.9


@pytest.mark.parametrize(
    "change",
    [
        "adaptation=frozen",
        "adaptation=full",
        "readout=vpvp",
        "readout=mean",
        "readout=pooled",
        "head=single",
        "train.counterfactuals=false",
        "train.redraw=true",
        "precision=bfloat16",
        "data.exclude=[gen-a,gen-b]",
        "train.chunk=3",
    ],
)
def test_the_stored_run_scores_held_out_reals_as_training_did(train, made, tmp_path, change):
    run = train("readout=vpvp-layers", change, "train.frozen_epochs=0")
    scorer = cfi.load_detector(tmp_path / "run", device="cpu", precision=settings(change).precision)
    clips = (cfi.read_clip(p, frames=4, size=32) for p in made.glob("footage/real/*/*.mp4"))
    logits = torch.tensor([scorer.score(clip).logit for clip in clips])
    held_out = torch.tensor(run.calibration.real_logits)
    tolerance = 1e-2 if "bfloat16" in change else 1e-5
    assert len(held_out) == 5 and ((held_out[:, None] - logits).abs().amin(1) < tolerance).all()


def test_lora_and_the_head_both_train_and_nothing_is_pickled(train, tmp_path):
    train("train.frozen_epochs=0")
    adapter = load_file(tmp_path / "run/adapter/adapter_model.safetensors")
    assert all(tensor.any() for tensor in adapter.values())
    assert load_file(tmp_path / "run/head.safetensors")["probe.weight"].any()
    suffixes = {path.suffix for path in (tmp_path / "run").rglob("[!.]*.*")}
    assert suffixes == {".json", ".md", ".safetensors", ".yaml"}


@pytest.mark.parametrize("more", [(), ("lora.blocks=1", "augment.enabled=false", "train.epochs=2")])
def test_neither_workers_nor_the_cache_change_the_weights(train, tmp_path, more):
    same = ("train.frozen_epochs=2", "train.chunk=1", *more)
    train(*same, out="a")
    train(*same, "workers=2", "train.cache_gb=0", out="b")
    assert contents(tmp_path / "a", "*.safetensors") == contents(tmp_path / "b", "*.safetensors")


def test_a_clip_passes_the_blocks_that_never_train_only_once(train, monkeypatch):
    seen, begin = [], Detector.begin

    def noting(detector, clips):
        seen.extend(clip.numpy().tobytes() for clip in clips)
        return begin(detector, clips)

    monkeypatch.setattr(Detector, "begin", noting)
    plain = ("readout=vpvp", "augment.enabled=false", "train.degrade=0", "train.frozen_epochs=0")
    train(*plain, "lora.blocks=1", "train.epochs=3", "train.counterfactuals=false", "train.reals=1")
    assert 24 < len(seen) == len(set(seen))


def test_the_best_epoch_is_kept(train, tmp_path, monkeypatch):
    weights = []

    def validate(feed, *_, **__):
        weights.append(feed.detector.classifier.vpvp.conv.weight.clone())
        return Validation([0.0], [1.0 if len(weights) == 2 else -1.0])

    monkeypatch.setattr(loop, "validate", validate)
    assert train("train.epochs=2").training.best_epoch == "training, epoch 1"
    assert torch.equal(load_file(tmp_path / "run/head.safetensors")["vpvp.conv.weight"], weights[1])
    assert not torch.equal(weights[1], weights[2])


@pytest.mark.parametrize(
    ("data", "overrides", "step"),
    [
        ("shards", ("train.epochs=2",), 7),
        ("shards", ("train.staged=true", "train.accumulate=2"), 17),
        ("shards", ("train.staged=true",), 10),
        ("shards", ("readout=vpvp", "score.out_of_fold=true", "data.validation=0.5"), 8),
        ("shards", ("train.epochs=2", "train.mining=0.3"), 7),
        ("shards", ("train.epochs=2", "lora.blocks=1", "augment.enabled=false"), 12),
        ("footage", ("adaptation=full",), 7),
    ],
)
def test_a_stopped_run_ends_with_the_same_weights(
    train, tmp_path, monkeypatch, data, overrides, step
):
    steps, loss, total = [], loop.detection_loss, None

    def signal_once(*arguments, **options):
        steps.append(None)
        if total and len(steps) == step:
            signal.raise_signal(signal.SIGTERM)
        return loss(*arguments, **options)

    monkeypatch.setattr(loop, "detection_loss", signal_once)
    train(*overrides, data=data, out="whole")
    total, steps = len(steps), []
    with pytest.raises(SystemExit, match="143"):
        train(*overrides, data=data)
    with pytest.raises(CfiError, match=r"unfinished run with other lora\.rank"):
        train(*overrides, "lora.rank=2", data=data)
    train(*overrides, "vae.memory_gb=1", data=data, overwrite=True)
    assert len(steps) == total  # none was taken twice
    for pattern in ("*.safetensors", "*.json"):
        assert contents(tmp_path / "run", pattern) == contents(tmp_path / "whole", pattern)
    assert not (tmp_path / "run" / checkpoint.CHECKPOINT).exists()


def test_the_three_stages_run_in_one_job(train, tmp_path):
    run = train("train.staged=true", "train.frozen_epochs=0")
    assert [e["stage"] for e in history(tmp_path / "run")] == [
        "plain",
        "counterfactuals",
        "dual head",
    ]
    assert run.training.best_epoch == "dual head, epoch 1"


def test_few_reals_are_scored_out_of_fold(train):
    calibration = train("readout=vpvp", "score.out_of_fold=true", "data.validation=0.5").calibration
    assert (calibration.origin, calibration.false_alarm_rate) == ("out-of-fold", 0.05)
    assert len(calibration.real_logits) == 24


def test_a_rate_that_the_reals_cannot_support_is_refused_before_training(train, tmp_path):
    with pytest.raises(CfiError, match="needs the scores of 99 real videos, and there are 24"):
        train("score.out_of_fold=true", "score.false_alarm_rate=0.01")
    assert not list((tmp_path / "run").glob("[!.]*"))


def test_a_finished_run_is_replaced_only_when_asked(train, tmp_path):
    train()
    with pytest.raises(CfiError, match="--overwrite"):
        train()
    train("adaptation=frozen", overwrite=True)
    assert cfi.load_detector(tmp_path / "run").run.model.adaptation == "frozen"


def test_an_altered_shard_trains_nothing(made, tmp_path):
    shard = shutil.copytree(made / "shards", tmp_path / "shards") / "shard-000003.tar"
    shard.write_bytes(shard.read_bytes()[:-1] + b"x")
    with pytest.raises(CfiError, match=r"shard-000003\.tar is altered"):
        cfi.train_detector(shard.parent, out=tmp_path / "run", settings=settings())


def test_a_nan_loss_ends_with_its_cause(train, monkeypatch):
    monkeypatch.setattr(loop, "detection_loss", lambda *_, **__: torch.tensor(torch.nan))
    with pytest.raises(CfiError, match="loss became NaN"):
        train()


def test_only_reals_are_refused(train):
    with pytest.raises(CfiError, match="Only real clips"):
        train("data.exclude=[gen-a,gen-b]", "train.counterfactuals=false")


def test_schedules():
    assert [plateau([0.9] + [0.8] * stalled) for stalled in (5, 6)] == [1, 0.1]
    assert plateau([0.1 * epoch for epoch in range(10)]) == 1
    factors = [cosine(update, 100) for update in range(100)]
    assert factors[0] == 0.1 and max(factors) == factors[9] and 0 < factors[-1] < 0.001


def test_an_epoch_that_fails_one_class_ranks_below_one_that_does_not():
    train = cfi.load_settings("g2vd").train
    lopsided = Validation([1.0, -1.0], [1.0] * 18)
    even = Validation([-1.0, -1.0], [1.0] * 14 + [-1.0] * 4)
    assert lopsided.figure(train) > even.figure(train)
    assert lopsided.rank(train) < even.rank(train)


def test_a_users_folder_with_a_familiar_file_is_left_alone(train, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/history.json").write_text("[]")
    with pytest.raises(CfiError, match="holds other files"):
        train(overwrite=True)


def test_an_empty_path_is_not_the_working_folder(made, tmp_path, monkeypatch):
    monkeypatch.chdir(made / "footage")
    with pytest.raises(CfiError, match="No input was given"):
        cfi.train_detector("", out=tmp_path, settings=settings())


def test_ctrl_c_saves_first(train, tmp_path, monkeypatch, capsys):
    loss = loop.detection_loss

    def interrupted(*arguments, **options):
        signal.raise_signal(signal.SIGINT)
        return loss(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "detection_loss", interrupted)
        train()
    assert (tmp_path / "run" / checkpoint.CHECKPOINT).exists()
    train()
    assert "Resuming from" in capsys.readouterr().err
