import shutil

import pytest
import torch

import cfi
from cfi import CfiError
from cfi.base.files import claim_folder
from cfi.generation import worker
from cfi.shards.store import ShardSet
from support.jobs import contents, frames_of, make_footage, settings, write_frames

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture
def footage(tmp_path):
    return make_footage(tmp_path / "footage")


def generate(footage, *overrides, out="shards"):
    own = settings("shards.videos_per_shard=2", *overrides)
    return cfi.generate_shards(footage, out=footage.parent / out, settings=own)


def test_both_classes_are_stored_as_read_clip_gives_them(made):
    for sample in ShardSet(made / "shards"):
        record = sample.record
        assert torch.equal(
            sample.pixels(), cfi.read_clip(made / "footage" / record.file, frames=4, size=32)
        )
        roles = sorted(view.role for view in record.views.values())
        real = ["counterfactual", "real", "real", "reconstruction"]  # one is the native crop
        assert roles == (["generated"] * 2 if record.label else real)
        assert (record.width, record.height, record.fps, record.times) == (
            48,
            32,
            4,
            (0, 0.5, 1, 1.5),
        )
        assert len({data[8:16] for data in sample.strips.values()}) == 1  # one kind of WebP


def test_a_stored_counterfactual_is_what_the_online_module_makes_from_its_seed(made):
    sample = next(s for s in ShardSet(made / "shards") if not s.record.label)
    online = cfi.Intervention(settings())(sample.pixels(), seed=sample.record.views["cf0"].seed)
    assert torch.equal(sample.pixels("cf0"), online)
    assert not torch.equal(online, sample.pixels())


def test_several_windows_and_counterfactuals(tmp_path):
    footage = make_footage(tmp_path / "footage", reals=1, fakes=1, seconds=6)
    counts = generate(footage, "shards.windows=3", "shards.counterfactuals=2").counts
    assert counts["views"] == {"counterfactual": 6, "generated": 6, "real": 6, "reconstruction": 6}
    records = [s.record for s in ShardSet(tmp_path / "shards") if not s.record.label]
    assert [record.times[0] for record in records] == [0, 2, 4]
    assert len({record.views[v].blend for record in records for v in ("cf0", "cf1")}) == 6


def test_names_with_dots_stay_separate_samples(tmp_path):
    for seed, name in enumerate(["c.1.mp4", "c.2.mp4", "sub/c.1.mp4"]):
        write_frames(tmp_path / "plain" / name, frames_of(seed))
    generate(tmp_path / "plain")
    records = [sample.record for sample in ShardSet(tmp_path / "shards")]
    assert sorted(record.file for record in records) == ["c.1.mp4", "c.2.mp4", "sub/c.1.mp4"]
    assert {record.label for record in records} == {0}


def test_neither_workers_nor_the_place_of_the_footage_change_a_byte(footage, tmp_path):
    generate(footage, out="a")
    generate(shutil.copytree(footage, tmp_path / "moved"), "workers=3", out="b")
    assert contents(tmp_path / "a", "*.tar") == contents(tmp_path / "b", "*.tar")
    assert not any(bytes(tmp_path) in path.read_bytes() for path in (tmp_path / "a").iterdir())


def test_a_sample_does_not_depend_on_its_neighbours(footage, tmp_path):
    generate(footage, out="all")
    generate(footage, "data.sources=cam-1", out="some")
    every = {s.record.key: s.strips for s in ShardSet(tmp_path / "all")}
    assert [s.strips == every[s.record.key] for s in ShardSet(tmp_path / "some")] == [True, True]


def test_a_stopped_job_is_finished_with_the_same_bytes(footage, tmp_path, monkeypatch):
    generate(footage, out="whole")
    written, write = [], worker.write_shard

    def stop_at_the_second(path, samples):
        written.append(path.name)
        shard = write(path, samples)
        if len(written) == 2:
            raise KeyboardInterrupt
        return shard

    monkeypatch.setattr(worker, "write_shard", stop_at_the_second)
    with pytest.raises(KeyboardInterrupt):
        generate(footage)
    with pytest.raises(CfiError, match="unfinished"):
        cfi.train_detector(tmp_path / "shards", out=tmp_path / "run", settings=settings())
    generate(footage)
    assert [name[-5] for name in written] == ["0", "1", "1", "2"]
    assert contents(tmp_path / "shards", "*") == contents(tmp_path / "whole", "*")


def test_lost_and_damaged_shards_are_made_again(footage, tmp_path):
    generate(footage)
    before = contents(tmp_path / "shards", "*")
    (tmp_path / "shards/shard-000000.tar").unlink()
    (tmp_path / "shards/shard-000002.tar").write_bytes(b"")
    generate(footage)
    assert contents(tmp_path / "shards", "*") == before


def test_new_videos_add_shards(footage, tmp_path):
    generate(footage)
    before = contents(tmp_path / "shards", "*.tar")
    write_frames(footage / "real/cam-0/new.mp4", frames_of(77))
    assert generate(footage).counts["videos"] == 7
    after = contents(tmp_path / "shards", "*.tar")
    assert after.pop("shard-000003.tar") and after == before


@pytest.mark.parametrize("change", ["seed=1", "clip.frames=2", "fusion.blend=0.1"])
def test_changed_settings_are_refused_by_name(footage, change):
    generate(footage)
    with pytest.raises(CfiError, match=f"{change.split('=')[0]} was"):
        generate(footage, change)


def test_a_changed_video_is_refused(footage):
    generate(footage)
    write_frames(footage / "real/cam-0/0.mp4", frames_of(78))
    with pytest.raises(CfiError, match=r"real/cam-0/0\.mp4 with other content"):
        generate(footage)


def test_a_bad_file_is_skipped_named_and_tried_again(footage, capsys):
    (footage / "real/cam-0/bad.mp4").write_text("no video")
    manifest = generate(footage)
    assert [(s.file, bool(s.reason)) for s in manifest.skipped] == [("real/cam-0/bad.mp4", True)]
    assert (manifest.counts["videos"], manifest.counts["skipped"]) == (6, 1)
    assert "Skipped real/cam-0/bad.mp4: " in capsys.readouterr().err
    write_frames(footage / "real/cam-0/bad.mp4", frames_of(79))
    assert (generate(footage).counts["videos"], generate(footage).skipped) == (7, [])


def test_nan_from_a_vae_is_never_stored(footage, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "cfi.intervention.pool.VaePool.get", lambda *_: lambda clips, _: clips * torch.nan
    )
    with pytest.raises(CfiError, match=r"4 of 6 videos could not be used.*returned NaN"):
        generate(footage)
    assert ShardSet(tmp_path / "shards").manifest.counts["views"] == {"generated": 4}


def test_a_folder_that_is_not_its_own_or_is_in_use_is_left_alone(footage, tmp_path):
    with pytest.raises(CfiError, match="holds other files"):
        generate(footage, out="footage")
    with (
        claim_folder(tmp_path / "shards", marker="x"),
        pytest.raises(CfiError, match="Another job"),
    ):
        generate(footage)


def test_a_relabelled_video_is_not_stored_twice(footage):
    generate(footage)
    (footage / "real/cam-0/0.mp4").rename(footage / "fake/gen-a/was-real.mp4")
    with pytest.raises(CfiError, match=r"0\.mp4, which seems to be fake/gen-a/was-real\.mp4"):
        generate(footage)


def test_adding_only_generated_videos_keeps_what_is_known_of_the_vaes(footage):
    before = generate(footage, "data.sources=cam-0").vaes
    assert generate(footage, "data.sources=gen-a").vaes == before != {}


def test_a_stop_after_bad_files_still_ends_with_the_same_bytes(footage, tmp_path, monkeypatch):
    for number in range(4):
        (footage / f"real/cam-0/bad-{number}.mp4").write_text("no video")
    generate(footage, out="whole")
    write = worker.Receipt.write
    for stop in range(4):

        def stopping(self, folder, name, stop=stop):
            write(self, folder, name)
            if name.endswith(f"{stop}.tar"):
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(worker.Receipt, "write", stopping)
            generate(footage)
    generate(footage)
    assert contents(tmp_path / "shards", "*") == contents(tmp_path / "whole", "*")
