from collections import Counter
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cfi
from cfi import CfiError
from cfi.shards.video.degrading import degrade
from cfi.train.data import open_source
from cfi.train.data.augment import Augmentation
from cfi.train.data.batches import Batches
from cfi.train.data.source import Item
from cfi.train.data.splits import make_folds
from support import backbones
from support.jobs import make_footage, settings

pytestmark = pytest.mark.usefixtures("tiny")


def source_of(data, *overrides):
    return open_source(data, settings(*overrides), workers=0)


def epoch_of(data, *overrides, seed=0, counterfactuals=True):
    own, source = settings(*overrides), source_of(data, *overrides)
    batches = Batches(
        source, source.items, own.train, counterfactuals=counterfactuals, augment=own.augment
    )
    return list(batches.epoch(seed))


def item(video, window, label, group):
    name = f"video-{video}"
    return Item(
        key=f"{name}/{window}",
        video=name,
        name=name,
        label=label,
        source=f"source-{video % 3}",
        group=str(group),
        window=window,
        fingerprint=name,
        has_counterfactual=not label,
    )


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 20), st.integers(1, 3))), st.integers(0, 9))
def test_folds_hold_out_whole_groups_and_each_real_video_once(videos, seed):
    videos = [(False, 100, 1), (False, 101, 2), *videos]
    items = [item(v, w, int(label), g) for v, (label, g, n) in enumerate(videos) for w in range(n)]
    folds = list(make_folds(items, share=0.2, seed=seed))
    for fold in folds:
        assert {i.group for i in fold.train}.isdisjoint(i.group for i in fold.validation)
        assert {i.video for i in fold.train + fold.validation} == {i.video for i in items}
        assert fold.held_out_reals and any(not i.label for i in fold.train)
    held = Counter(i.video for fold in folds for i in fold.validation if not i.label)
    assert held == Counter({i.video for i in items if not i.label})


@pytest.mark.parametrize(
    ("overrides", "counterfactuals", "roles"),
    [
        ((), True, {"real": 4, "counterfactual": 2, "generated": 2}),
        ((), False, {"real": 4, "generated": 4}),
        (("data.exclude=[gen-a,gen-b]",), True, {"real": 4, "counterfactual": 4}),
        (
            ("train.paired=1", "train.generated=1"),
            True,
            {"real": 4, "counterfactual": 4, "generated": 4},
        ),
    ],
)
def test_an_epoch_is_balanced_and_sees_each_real_once(made, overrides, counterfactuals, roles):
    batches = epoch_of(
        made / "shards", "train.degrade=0", *overrides, counterfactuals=counterfactuals
    )
    assert all(Counter(row.clip.role for row in rows) == roles for rows in batches)
    reals = [row.clip.key for rows in batches for row in rows if row.clip.role == "real"]
    assert len(reals) == len(set(reals)) == 24


def test_a_counterfactual_follows_its_real_clip_under_the_same_augmentation(made):
    for rows in epoch_of(made / "shards"):
        for real, made_from_it in (rows[0:2], rows[2:4]):
            assert made_from_it.clip.key == real.clip.key.replace("original", "cf0")
            assert made_from_it.augmentation == real.augmentation
        assert len({row.augmentation for row in rows}) == 6


def test_the_seed_alone_sets_the_order(made):
    def order(seed):
        return [row.clip.key for rows in epoch_of(made / "shards", seed=seed) for row in rows]

    assert order(1) == order(1) != order(2)


@given(st.integers(0, 999))
def test_augmentation_is_the_same_on_every_frame(seed):
    frame = torch.randint(256, (1, 3, 20, 30), generator=torch.Generator().manual_seed(seed)).byte()
    augment = replace(cfi.load_settings("g2vd").augment, grey=0.5)
    clip = Augmentation.draw(augment, size=16, seed=seed)(frame.repeat(3, 1, 1, 1))
    assert (clip.shape, clip.dtype) == ((3, 3, 16, 16), torch.uint8)
    assert (clip == clip[0]).all()


def test_redrawing_gives_a_new_counterfactual_each_epoch(made):
    source = source_of(made / "shards", "train.redraw=true")
    key = next(i.key for i in source.items if not i.label)
    first, again, second = (next(source.stream({key}, s)).pair[1].load(None) for s in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, second)


def test_fewer_frames_are_those_that_scoring_would_take(made):
    source = source_of(made / "shards", "clip.frames=2")
    example = next(source.stream({source.items[0].key}, None))
    expected = cfi.read_clip(made / "footage" / example.item.name, frames=2, size=32)
    assert torch.equal(example.original.load(None), expected)


@pytest.mark.parametrize("name", ["videomae", "qwen3-vl"])
def test_a_backbone_that_needs_more_frames_says_what_to_generate(made, name):
    with pytest.raises(CfiError, match=r"Generate new ones with clip\.frames=16 clip\.size=224"):
        open_source(made / "shards", cfi.load_settings("vpvp", [f"backbone={name}"]), workers=0)


def test_several_sets_can_be_filtered_by_vae_and_source(made, tmp_path, monkeypatch):
    from support import autoencoders

    autoencoders.save_tiny("taesd", tmp_path / "weights")
    backbones.save_tiny("dinov2-small", tmp_path / "weights")
    monkeypatch.setenv("CFI_WEIGHTS", str(tmp_path / "weights"))
    footage = make_footage(tmp_path / "footage", seed=900)
    cfi.generate_shards(footage, out=tmp_path / "more", settings=settings("vae.pool=taesd"))
    both = [made / "shards", tmp_path / "more"]
    assert len(source_of(both).items) == 42
    assert {i.source for i in source_of(both, "data.sources=[cam-0,gen-b]").items} == {
        "cam-0",
        "gen-b",
    }
    chosen = {i.key for i in source_of(both, "data.vaes=taesd").items if i.has_counterfactual}
    used = [
        r.clip.key
        for rows in epoch_of(both, "data.vaes=taesd")
        for r in rows
        if r.clip.role == "counterfactual"
    ]
    assert len(chosen) == 4 and len(used) == 14
    assert {key.removesuffix("/cf0") for key in used} == chosen


@pytest.mark.parametrize("typo", ["data.exclude=gen-c", "data.vaes=sd-vae"])
def test_a_misspelt_filter_is_refused(made, typo):
    with pytest.raises(CfiError, match="Did you mean"):
        source_of(made / "shards", typo)


def test_copies_in_different_groups_stay_on_one_side():
    items = [replace(item(n, 0, 0, n), fingerprint=str(n // 2)) for n in range(20)]
    for fold in make_folds(items, share=0.2, seed=0):
        assert {i.fingerprint for i in fold.train}.isdisjoint(
            i.fingerprint for i in fold.validation
        )


def test_validation_takes_the_copy_of_a_window_that_has_a_counterfactual():
    paired = [item(n, 0, 0, n) for n in range(10)]
    bare = [replace(i, key=f"other/{i.key}", has_counterfactual=False) for i in paired]
    folds = make_folds(bare + paired, share=0.2, seed=0)
    assert {i for fold in folds for i in fold.validation} == set(paired)


def test_settings_that_shards_cannot_follow_are_refused_and_those_of_generate_are_not(tmp_path):
    chosen = ("data.exclude=gen-a", "data.fraction=0.5", "shards.counterfactuals=0")
    footage = make_footage(tmp_path / "footage")
    cfi.generate_shards(footage, out=tmp_path / "shards", settings=settings(*chosen))
    assert len(source_of(tmp_path / "shards", *chosen, "train.counterfactuals=false").items) == 3
    with pytest.raises(CfiError, match="no counterfactuals"):
        source_of(tmp_path / "shards")
    with pytest.raises(CfiError, match="made with other values"):
        source_of(tmp_path / "shards", "data.fraction=0.1")


def test_only_clips_outside_pairs_are_degraded(made):
    for rows in epoch_of(made / "shards", "train.degrade=1"):
        plain = [row.clip.key.endswith(("original", "cf0")) for row in rows]
        assert plain[:6] == [True] * 4 + [False] * 2
    for rows in epoch_of(made / "shards", "train.degrade=1", "data.exclude=[gen-a,gen-b]"):
        assert [(r.clip.role, r.clip.key.endswith("original")) for r in rows[8:]] == [
            ("real", False)
        ] * 2


@given(st.integers(1, 5), st.integers(16, 41), st.integers(16, 41), st.integers(0, 999))
def test_degrading_repeats_and_keeps_the_shape_and_the_colour(frames, height, width, seed):
    clip = (
        torch.tensor([200, 30, 60], dtype=torch.uint8)
        .view(3, 1, 1)
        .repeat(frames, 1, height, width)
    )
    degraded = degrade(clip, seed)
    assert torch.equal(degraded, degrade(clip, seed)) and degraded.shape == clip.shape
    assert (degraded.float() - clip).mean(dim=(0, 2, 3)).abs().max() < 6
