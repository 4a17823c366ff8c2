import json
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cfi
from cfi.train.data import open_source
from cfi.train.data.batches import Batches
from cfi.train.data.source import Item
from cfi.train.data.splits import deal_unseen
from cfi.train.fitting import loop, probing
from support.jobs import settings

pytestmark = pytest.mark.usefixtures("tiny")


def item(number, label, source, group=None):
    name = str(number)
    fields = {"key": name, "video": name, "name": name, "fingerprint": name, "window": 0}
    group = name if group is None else f"group {group}"
    return Item(label=label, source=str(source), group=group, has_counterfactual=True, **fields)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6), st.integers(0, 30))), st.booleans())
def test_a_group_stays_in_one_fold_and_every_fold_leaves_reals_to_learn_from(videos, by_source):
    items = [item(n, *video) for n, video in enumerate([(0, 0, 100), (0, 0, 101), *videos])]
    folds = deal_unseen(items, by_source=by_source)
    assert len({(i.group, folds[i.key]) for i in items}) == len({i.group for i in items})
    assert len({folds[i.key] for i in items if not i.label}) > 1


@pytest.mark.parametrize(("sizes", "whole"), [((10, 10, 10), True), ((27, 2, 1), False)])
def test_sources_stay_whole_unless_one_is_nearly_all(sizes, whole):
    sources = [source for source, size in enumerate(sizes) for _ in range(size)]
    items = [item(number, 0, source) for number, source in enumerate(sources)]
    folds = deal_unseen(items, by_source=True)
    assert (len({(i.source, folds[i.key]) for i in items}) == 3) == whole


@pytest.mark.parametrize(("reals", "fakes", "taken"), [(50, 50, 10), (50, 3, 17), (4, 50, 4)])
def test_the_sample_is_balanced_as_far_as_it_can_be(reals, fakes, taken):
    items = [item(n, int(n >= reals), "a") for n in range(reals + fakes)]
    sample = probing.probe_sample(items, 20)
    assert (len(sample), sum(not i.label for i in sample)) == (20, taken)


def test_the_threshold_rests_on_logits_that_the_probe_has_not_fitted(made, tmp_path):
    own = settings("adaptation=frozen", "probe.ridge=1e-3", "probe.vote=0")
    calibration = cfi.train_detector(made / "shards", out=tmp_path, settings=own).calibration
    assert (calibration.origin, len(calibration.real_logits)) == ("out-of-fold", 24)
    scorer = cfi.load_detector(tmp_path, device="cpu", precision="float32")
    clips = (cfi.read_clip(p, frames=4, size=32) for p in made.glob("footage/real/*/*.mp4"))
    fitted = [scorer.score(clip).logit for clip in clips]
    assert max(fitted) < 0 and sum(calibration.real_logits) / 24 > sum(fitted) / 24 + 0.1


def test_trained_reals_never_look_better_than_validation():
    trained, validation = [-5.0, -4.0, -3.0], [-3.0, -1.0, 1.0]
    assert probing._no_better(trained, than=validation) == pytest.approx(validation)
    assert probing._no_better(validation, than=trained) == pytest.approx(validation)
    assert probing._no_better(validation, than=trained, worse=-1) == pytest.approx([-6, -4, -2])


def test_the_last_probe_is_fitted_on_the_backbone_that_is_stored(made, tmp_path, monkeypatch):
    fits, fit = [], probing.ProbeFit.fit
    monkeypatch.setattr(probing.ProbeFit, "fit", lambda self: fits.append(self) or fit(self))
    own = settings("train.frozen_epochs=0", "train.lora_lr=0.01", "probe.vote=0")
    cfi.train_detector(made / "shards", out=tmp_path, settings=own)
    last, scorer = fits[-1], cfi.load_detector(tmp_path, device="cpu", precision="float32")
    expected = last._ridge.logits(last._tasks({each.key for each in last._items}))
    found = [scorer.score(view.clip.load(None)).logit for view in last._views[:9]]
    torch.testing.assert_close(torch.tensor(found), expected[:9], atol=0.01, rtol=0)


def test_mining_brings_the_highest_scoring_reals_back(made, tmp_path, monkeypatch):
    asked, logits, epoch, note = [], [], Batches.epoch, loop.Fit._note_reals

    def noting(self, rows, own):
        logits.extend((x, r.item) for r, x in zip(rows, own, strict=True) if r.clip.role == "real")
        note(self, rows, own)

    def asking(self, seed, hard):
        asked.append((list(hard), max(logits, default=None)))
        return epoch(self, seed, hard)

    monkeypatch.setattr(loop.Fit, "_note_reals", noting)
    monkeypatch.setattr(Batches, "epoch", asking)
    cfi.train_detector(made / "shards", out=tmp_path, settings=settings("train.mining=0.2"))
    (none, _), (hard, (_, highest)) = asked
    assert (none, len(hard), hard[0]) == ([], 4, highest)
    assert len(json.loads((tmp_path / "history.json").read_text())) == 2

    source, train = open_source(made / "shards", settings(), workers=0), settings().train
    train = replace(train, mining=0.2)
    batches = Batches(source, source.items, train, counterfactuals=True, augment=None)
    assert all(rows[-1].item in hard and len(rows) == 9 for rows in epoch(batches, 0, hard))
