import fsspec
import pytest

import cfi
from cfi import CfiError
from cfi.cli import main
from cfi.generation import worker
from cfi.shards.store import ShardSet
from support.cluster import s3_server
from support.jobs import TINY, contents, settings

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture(scope="module", params=["memory", "s3"])
def bucket(request, tmp_path_factory):
    if request.param == "memory":
        yield "memory://clips"
        return
    with s3_server(tmp_path_factory.mktemp("s3")) as endpoint, pytest.MonkeyPatch.context() as env:
        env.setenv("AWS_ENDPOINT_URL", endpoint)
        env.setenv("AWS_ACCESS_KEY_ID", "dummy")
        env.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        env.setenv("AWS_EC2_METADATA_DISABLED", "true")
        env.setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false")
        for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN"):
            env.delenv(name, raising=False)
        fsspec.filesystem("s3", skip_instance_cache=True).mkdir("clips")
        yield "s3://clips"


def test_shards_are_written_to_and_trained_from_a_url(bucket, made, tmp_path, monkeypatch, capsys):
    url, write = f"{bucket}/a set", worker.write_shard
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(worker, "write_shard", lambda p, s: 1 / 0 if "2" in p.name else write(p, s))
        cfi.generate_shards(made / "footage", out=url, settings=settings())
    assert ShardSet(url).manifest.counts["videos"] == 16
    with pytest.raises(SystemExit, match="0"):
        main(["generate", str(made / "footage"), "--out", f"{url}/", "--preset", "small", *TINY])
    assert f"cfi train '{url}/'" in capsys.readouterr().out

    assert contents(ShardSet(url).folder, "*") == contents(made / "shards", "[!.]*")
    assert cfi.inspect(url).kind == cfi.inspect(made / "shards").kind
    for data, out in ((url, "remote"), (made / "shards", "local")):
        cfi.train_detector(data, out=tmp_path / out, settings=settings("workers=2"))
    assert contents(tmp_path / "remote", "*.*") == contents(tmp_path / "local", "*.*")

    (ShardSet(url).folder / "shard-000001.tar").write_bytes(b"x")
    with pytest.raises(CfiError, match=r"shard-000001\.tar is cut short"):
        cfi.train_detector(url, out=tmp_path / "damaged", settings=settings())


def test_mistakes_with_urls_are_named(bucket, made, tmp_path):
    fs, path = fsspec.url_to_fs(f"{bucket}/theirs/notes.txt")
    fs.pipe(path, b"theirs")
    with pytest.raises(CfiError, match="holds other files"):
        cfi.generate_shards(made / "footage", out=f"{bucket}/theirs", settings=settings())
    with pytest.raises(CfiError, match="is not a shard set"):
        cfi.train_detector(f"{bucket}/nothing", out=tmp_path, settings=settings())
    with pytest.raises(CfiError, match="Cannot reach the nosuch://"):
        cfi.generate_shards(made / "footage", out="nosuch://a/b", settings=settings())
    if bucket.startswith("s3"):
        with pytest.raises(CfiError, match="There is no s3://misspelt"):
            cfi.generate_shards(made / "footage", out="s3://misspelt/a", settings=settings())


@pytest.mark.parametrize("method", ["_open", "cp_file", "find"])
def test_a_store_that_fails_midway_gives_one_line(made, monkeypatch, capsys, method):
    class EndpointError(Exception):
        pass

    def fail(*_, **__):
        raise EndpointError

    def write_shard(*arguments):
        monkeypatch.setattr(type(fsspec.filesystem("memory")), method, fail)
        return write(*arguments)

    write = worker.write_shard
    monkeypatch.setattr(worker, "write_shard", write_shard)
    arguments = [str(made / "test"), "--out", f"memory://clips/{method}", "--preset", "small"]
    with pytest.raises(SystemExit, match="1"):
        main(["generate", *arguments, *TINY])
    assert "Error: Object storage failed (EndpointError)." in capsys.readouterr().err


def test_a_run_or_a_report_is_not_written_to_a_url(made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(CfiError, match="Only shard sets"):
        cfi.train_detector(made / "shards", out="memory://clips/run", settings=settings())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "url",
    ["simplecache::memory://a", "memory://a[1]", "memory://me:secret@a/b", "memory://a?secret"],
)
def test_a_url_that_would_go_astray_or_leak_is_refused_unquoted(made, url):
    with pytest.raises(CfiError, match="cannot hold") as caught:
        cfi.generate_shards(made / "footage", out=url, settings=settings())
    assert "secret" not in str(caught.value)
