import io
import json
import shutil
import tarfile

import numpy as np
import pytest
import torch
import webdataset
from hypothesis import given
from hypothesis import strategies as st

from cfi import CfiError
from cfi.shards.store import ShardSet, write_shard
from cfi.shards.store.strips import decode_strip, encode_strip


@given(st.integers(1, 9), st.integers(1, 33), st.integers(1, 33), st.integers(0, 99))
def test_pixels_are_stored_losslessly(t, h, w, seed):
    clip = torch.randint(256, (t, 3, h, w), generator=torch.Generator().manual_seed(seed)).byte()
    assert torch.equal(decode_strip(encode_strip(clip), clip.shape), clip)


def test_stock_webdataset_reads_every_sample(made):
    ours = list(ShardSet(made / "shards"))
    urls = sorted(map(str, (made / "shards").glob("*.tar")))
    theirs = list(webdataset.WebDataset(urls, shardshuffle=False).decode("rgb8"))
    assert len(ours) == len(theirs) == 36
    for sample, stock in zip(ours, theirs, strict=True):
        assert stock["json"]["file"] == sample.record.file
        frames = np.concatenate(sample.pixels().permute(0, 2, 3, 1).numpy())
        assert np.array_equal(stock["original.webp"], frames)


def test_members_carry_no_time(made):
    with tarfile.open(made / "shards/shard-000000.tar") as tar:
        assert {member.mtime for member in tar} == {0}


def test_a_shard_that_fails_halfway_never_appears(made, tmp_path):
    with pytest.raises(AttributeError):
        write_shard(tmp_path / "shard-000000.tar", [next(iter(ShardSet(made / "shards"))), None])
    assert not list(tmp_path.iterdir())


@pytest.fixture
def copy(made, tmp_path):
    return shutil.copytree(made / "shards", tmp_path / "a {0..1} #b::c")


def test_a_folder_name_is_never_a_pattern(copy):
    assert len(list(ShardSet(copy))) == 36


def test_a_shard_cut_between_two_members_is_caught(copy):
    path = copy / "shard-000000.tar"
    with tarfile.open(path) as tar:
        cut = tar.getmembers()[4].offset
    path.write_bytes(path.read_bytes()[:cut])
    shards = ShardSet(copy)
    with pytest.raises(CfiError, match="is cut short"):
        shards.verify(shards.manifest.shards[0])


def test_a_pickled_member_is_never_loaded(copy, tmp_path):
    trap = f"cos\nmkdir\n(V{(tmp_path / 'ran').as_posix()}\ntR.".encode()
    with tarfile.open(copy / "shard-000000.tar", "a") as tar:
        member = tarfile.TarInfo(tar.getnames()[-1].split(".")[0] + ".pyd")
        member.size = len(trap)
        tar.addfile(member, io.BytesIO(trap))
    assert len([sample.pixels() for sample in ShardSet(copy)]) == 36
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["pipe:true", "../shard-000000.tar", "file:///shard-0.tar"])
def test_a_manifest_names_only_shards_beside_it(copy, name):
    manifest = json.loads((copy / "manifest.json").read_text())
    manifest["shards"][0]["name"] = name
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(CfiError, match=r"shards\.0\.name"):
        ShardSet(copy)


def test_a_newer_format_is_refused_by_name(copy):
    (copy / "manifest.json").write_text('{"format_version": 2}')
    with pytest.raises(CfiError, match="format version 2"):
        ShardSet(copy)
