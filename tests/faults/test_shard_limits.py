"""A stranger's shard set gives right samples or CfiError, and never asks for much memory."""

import gzip
import json
import os
import shutil
import tarfile
import tracemalloc
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import cfi
from cfi import CfiError
from cfi.shards.store import Sample, ShardSet, write_shard
from cfi.shards.store.strips import decode_strip
from support.faults import altered, scrambled

NAME = "shard-000000.tar"


@pytest.fixture(scope="module")
def sample(made):
    return next(each for each in ShardSet(made / "shards") if not each.record.label)


@pytest.fixture(scope="module")
def small(made, sample, tmp_path_factory):
    """A set of one sample, and its shard's bytes. Tests write over the shard."""
    folder = tmp_path_factory.mktemp("small")
    manifest = replace(
        ShardSet(made / "shards").manifest, shards=[write_shard(folder / NAME, [sample])]
    )
    manifest.write(folder)
    return folder, (folder / NAME).read_bytes()


def read(small, data):
    (small[0] / NAME).write_bytes(data)
    return [[each.pixels(view) for view in each.strips] for each in ShardSet(small[0])]


def header(name, size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def with_record(sample, record):
    members = {f"{name}.webp": data for name, data in sample.strips.items()}
    members["json"] = json.dumps(record).encode()
    parts = (header(f"a.{k}", len(v)) + v + bytes(-len(v) % 512) for k, v in members.items())
    return b"".join(parts) + bytes(1024)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (header("a.json", 2**22 + 1), "record is over the limit"),
        (header("a.original.webp", 2**40), "sample is over the limit"),
        (header("a.original.webp", -512), "no plain file"),
        (header("a.json", 2**40, tarfile.XHDTYPE), "no plain file"),
        (header("a.json", 2**40, tarfile.GNUTYPE_LONGNAME), "no plain file"),
        (header("a.json", 0, tarfile.GNUTYPE_SPARSE), "no plain file"),
        (header("a.json", 0, tarfile.SYMTYPE), "no plain file"),
        (header("a.json", 0) * 2, "repeated"),
        (gzip.compress(header("a.bin", 2**24) + bytes(2**24)), "no uncompressed tar"),
        (b"", "cut short"),
        (bytes(1024), "holds 0 of 1 samples"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hostile_tar_is_refused_unread(small, data, cause):
    tracemalloc.start()
    with pytest.raises(CfiError, match=cause):
        read(small, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


def test_an_image_that_claims_a_gigabyte_is_not_opened(sample, monkeypatch):
    data = bytearray(sample.strips["original"])
    data[21:25] = (16382 << 14 | 16382).to_bytes(4, "little")
    monkeypatch.delattr("PIL.Image.open")
    with pytest.raises(ValueError, match="no lossless WebP of the shape"):
        decode_strip(bytes(data), (4, 3, 32, 32))


def test_a_view_has_the_shape_that_the_manifest_states(small, sample):
    record = json.loads(sample.to_members()["json"])
    assert torch.equal(read(small, with_record(sample, record))[0][0], sample.pixels())
    record["views"]["cf0"]["shape"] = [1, 3, 16383, 16383]
    with pytest.raises(CfiError, match="manifest's shape"):
        read(small, with_record(sample, record))


def test_what_could_not_be_read_is_not_written(sample, tmp_path):
    wordy = Sample(replace(sample.record, caption="a" * 2**22), sample.strips)
    with pytest.raises(CfiError, match="over the limit of 4 MiB"):
        write_shard(tmp_path / NAME, [wordy])
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_in_place_of_a_shard_is_not_waited_for(small, tmp_path):
    shutil.copy(small[0] / "manifest.json", tmp_path)
    os.mkfifo(tmp_path / NAME)
    with pytest.raises(CfiError, match="missing"):
        list(ShardSet(tmp_path))


@settings(max_examples=100)
@given(st.data())
def test_any_change_to_a_shard_is_caught_or_harmless(small, data):
    scramble = data.draw(scrambled(small[1], data.draw(st.sampled_from([560, None]))))
    with suppress(CfiError):
        assert all(clip.shape == (4, 3, 32, 32) for clip in read(small, scramble)[0])
    shards = ShardSet(small[0])
    assert (shards.manifest.shards[0].fault(small[0]) is None) == (scramble == small[1])


@settings(max_examples=200)
@given(st.data())
def test_any_record_can_be_drawn_or_is_refused(small, sample, data):
    record = data.draw(altered(json.loads(sample.to_members()["json"])))
    with suppress(CfiError):
        read(small, with_record(sample, record))
        (found,) = ShardSet(small[0])
        assert found.pixels().shape == (4, 3, 32, 32)
        for view in found.record.views.values():
            assert view.role != "counterfactual" or None not in (view.high_fraction, view.blend)


@pytest.fixture(scope="module")
def copy(made, tmp_path_factory):
    return shutil.copytree(made / "shards", tmp_path_factory.mktemp("copy") / "shards")


@settings(max_examples=150)
@given(st.data())
def test_any_manifest_is_described_or_refused(made, copy, data):
    text = (made / "shards/manifest.json").read_bytes()
    changes = altered(json.loads(text)).map(lambda value: json.dumps(value).encode())
    (copy / "manifest.json").write_bytes(data.draw(changes | scrambled(text)))
    with suppress(CfiError):
        assert cfi.inspect(copy).kind == "shard set"
        assert all(each.pixels().shape == (4, 3, 32, 32) for each in islice(ShardSet(copy), 1))
