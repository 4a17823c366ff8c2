import json
import shutil
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from cfi.base.errors import CfiError, VideoError
from cfi.base.files import plain
from cfi.shards.datasets import find_videos
from cfi.shards.video import Sampling, fingerprint, read_clip, read_windows
from cfi.train.evaluation import evaluate, read_scores, score_videos, write_scores
from cfi.train.evaluation.scoring import degrade
from cfi.train.report import page
from support.scores import GrainScorer, quick_settings, random_table, write_benchmark, write_scene


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    root = write_benchmark(tmp_path_factory.mktemp("videos"), each=4)
    write_scene(root / "real/camera/long.mp4", 77, frames=90)
    (root / "fake/beta/broken.mp4").write_bytes(b"not a video")
    return root


@pytest.fixture
def no_page(monkeypatch):
    monkeypatch.setattr(page, "build_report", lambda *_, **__: {"plots/roc.pdf": b""})


def test_an_evaluation_is_complete_repeatable_and_shareable(videos, tmp_path):
    scorer = GrainScorer()
    evaluation = evaluate(scorer, videos, out=tmp_path / "a", settings=quick_settings())
    evaluate(scorer, videos, out=tmp_path / "b", settings=replace(quick_settings(), workers=2))

    files = [path for path in (tmp_path / "a").rglob("[!.]*") if path.is_file()]
    names = {path.relative_to(tmp_path / "a").as_posix() for path in files}
    assert {"report.html", "config.yaml", "plots/radar.pdf", "plots/tsne-non-causal.pdf"} < names
    for name in names - {"timing.json"}:
        content = (tmp_path / "a" / name).read_bytes()
        assert content == (tmp_path / "b" / name).read_bytes(), name
        assert str(videos.parent).encode() not in content
    assert json.loads((tmp_path / "a/metrics.json").read_text()) == plain(evaluation)
    assert {"scoring", "report"} < json.loads((tmp_path / "a/timing.json").read_text()).keys()

    (run,) = evaluation.runs
    assert [(each.name, each.seen) for each in run.figures.generators] == [
        ("alpha", True),
        ("beta", False),
    ]
    assert (run.figures.recall.value, run.figures.false_alarm_rate.value) == (6 / 8, 2 / 9)
    assert [failure.file for failure in run.failures] == ["fake/beta/broken.mp4"]
    assert any("1 of 18 videos" in finding.text for finding in run.verdict.findings)
    for row in read_scores(tmp_path / "a/scores.csv").rows:
        assert row.score == scorer.predict(videos / row.name).score


def test_a_video_is_decoded_once_for_each_sampling(videos):
    reads = Counter()

    def read(path, sampling, limit):
        reads[path] += 1
        return read_windows(path, sampling, limit=limit)

    other = GrainScorer("other", sampling=Sampling(2, 0.5, 32), max_windows=3)
    scorers = [GrainScorer("a"), other, GrainScorer("b")]
    tables = score_videos(scorers, find_videos(videos), read=read)
    assert set(reads.values()) == {2}
    for scorer, table in zip(scorers, tables, strict=True):
        scores = {row.name: row.score for row in table.rows}
        assert table.name == scorer.name
        assert (
            scores["real/camera/long.mp4"] == scorer.predict(videos / "real/camera/long.mp4").score
        )


def test_a_long_video_is_streamed_and_may_fail_late(videos):
    window = next(read_windows(videos / "real/camera/1.mp4", GrainScorer().sampling))
    ahead = [0]

    def read(path, sampling, limit):
        for _ in range(40 if path.name == "long.mp4" else 1):
            ahead.append(ahead[-1] + 1)
            yield window
        if path.name == "long.mp4":
            raise VideoError("it is cut off")

    def watch(*_):
        ahead.append(ahead[-1] - 1)

    (table,) = score_videos([GrainScorer()], find_videos(videos), read=read, watch=watch)
    assert max(ahead) <= 7 + 8  # a burst has seven short videos, and the start of the long one
    assert [failure.file for failure in table.failures] == ["real/camera/long.mp4"]


def test_earlier_results_stay_unless_overwritten(videos, tmp_path, no_page):
    out, settings = tmp_path / "out", quick_settings()
    evaluate([GrainScorer(), GrainScorer()], videos, out=out, settings=settings)
    assert len([*out.glob("scores-*.csv")]) == 2
    (out / "scores-mine.csv").write_text("kept")
    with pytest.raises(CfiError, match="--overwrite"):
        evaluate(GrainScorer(), videos, out=out, settings=settings)
    with pytest.raises(CfiError, match="may be replaced"):
        evaluate(next(out.glob("scores-1*")), out=out, settings=settings, overwrite=True)
    with pytest.raises(CfiError, match="needs videos"):
        evaluate(GrainScorer(), out=out, settings=settings, overwrite=True)
    assert (out / "metrics.json").exists()
    evaluate(GrainScorer(), videos, out=out, settings=settings, overwrite=True)
    assert {path.name for path in out.glob("*.csv")} == {"scores.csv", "scores-mine.csv"}


def test_another_jobs_folder_is_never_overwritten(videos, tmp_path):
    for name in ("config.yaml", "metrics.json"):
        (tmp_path / name).write_text("theirs")
    with pytest.raises(CfiError, match="holds other files"):
        evaluate(GrainScorer(), videos, out=tmp_path, overwrite=True)


def test_unusable_input_is_refused(videos, tmp_path):
    plain_folder = shutil.copytree(videos / "real/camera", tmp_path / "clips")
    with pytest.raises(CfiError, match=r"no labels.*cfi predict"):
        evaluate(GrainScorer(), plain_folder, out=tmp_path / "out")
    broken = write_benchmark(tmp_path / "broken", each=1)
    for path in sorted(broken.rglob("*.mp4"))[1:]:
        path.write_bytes(b"")
    with pytest.raises(CfiError, match="3 of 4 videos could not be used"):
        evaluate(GrainScorer(), broken, out=tmp_path / "out")
    with pytest.raises(CfiError, match="already loaded"):
        settings = quick_settings(false_alarm_rate=0.01)
        evaluate(GrainScorer(), videos, out=tmp_path / "out", settings=settings)
    assert not (tmp_path / "out/metrics.json").exists()


def test_scores_from_elsewhere_join_a_detector(videos, tmp_path, no_page):
    (table,) = score_videos([GrainScorer()], find_videos(videos))
    lines = [f"/data/{row.name},{row.label * 8 - 4}" for row in table.rows]
    (tmp_path / "oracle.csv").write_text("\n".join(["path,score", *lines]))
    runs = [GrainScorer(), tmp_path / "oracle.csv"]
    found = evaluate(runs, videos, out=tmp_path / "out", settings=quick_settings())
    grain, oracle = (run.figures for run in found.runs)
    assert oracle.auc.value == 1
    assert oracle.calibration_error.reason == "the scores are not probabilities"
    assert found.differences[0].auc.value == pytest.approx(1 - grain.auc.value)
    assert [run.scores_file for run in found.runs] == ["scores-1-grain.csv", "scores-2-oracle.csv"]


def test_scores_alone_need_no_videos(tmp_path, no_page):
    write_scores(tmp_path / "other.csv", random_table(0))
    settings = quick_settings(csv_threshold=0.7)
    (run,) = evaluate(str(tmp_path / "other.csv"), out=tmp_path / "out", settings=settings).runs
    assert (run.name, run.figures.threshold) == ("other", 0.7)
    assert any(each.text.startswith("Not checked") for each in run.verdict.findings)


def test_a_benchmark_without_reals_gives_recall_and_can_borrow_some(videos, tmp_path, no_page):
    root = tmp_path / "GenVideo-Val"
    for generator, source in (("Sora", "alpha"), ("Gen2", "beta")):
        shutil.copytree(videos / "fake" / source, root / "Fake" / generator)
    scorer, settings = GrainScorer(threshold=0.999), quick_settings()
    (alone,) = evaluate(scorer, root, out=tmp_path / "a", settings=settings).runs
    assert alone.published["GenVideo"].recall.value == 6 / 8
    assert (alone.figures.recall.value, alone.figures.auc.value) == (0, None)
    assert "No real videos" in [finding.topic for finding in alone.verdict.findings]
    (lent,) = evaluate(scorer, root, out=tmp_path / "b", settings=settings, reals=videos).runs
    assert (lent.figures.reals, lent.figures.generated) == (9, 8)
    assert lent.figures.auc.value > 0.5


def test_a_training_clip_from_the_middle_of_a_test_video_is_found(videos, tmp_path, no_page):
    pixels = read_clip(videos / "real/camera/long.mp4", start=6.0, size=64)
    clip = SimpleNamespace(name="train/x.mp4", fingerprint=fingerprint(pixels))
    scorer = GrainScorer(training_clips=(clip,))
    (run,) = evaluate(scorer, videos, out=tmp_path, settings=quick_settings()).runs
    assert plain(run.audit.in_training) == [
        {"name": "real/camera/long.mp4", "other": "train/x.mp4"}
    ]
    assert (run.verdict.level, run.verdict.findings[0].topic) == ("bad", "Leaks")


class RepeatScorer(GrainScorer):
    """Knows nothing but a shortcut: a clip that repeats frames is real."""

    def score(self, pixels, *, details=False):
        result = super().score(pixels, details=details)
        result.logit = 3.0 if pixels.float().diff(dim=0).abs().mean((1, 2, 3)).min() > 3 else -3.0
        return result


def test_reencoding_alike_takes_a_shortcut_away(tmp_path, no_page):
    for index in range(4):
        write_scene(tmp_path / f"set/real/slow/{index}.mp4", index, fps=2, frames=2, size=64)
        write_scene(tmp_path / f"set/fake/fast/{index}.mp4", 9 + index, size=96)

    def run(reencode):
        out, settings = tmp_path / str(reencode), quick_settings(reencode=reencode)
        return evaluate(RepeatScorer(), tmp_path / "set", out=out, settings=settings)

    before, after = run(False), run(True)
    assert (before.runs[0].figures.auc.value, after.runs[0].figures.auc.value) == (1, 0.5)
    assert plain(after.reencoded) == {"short_side": 64, "fps": 2, "crf": 23}
    assert [source.fps for source in after.audit.sources] == [2, 8]


def test_the_sweep_decodes_once_and_starts_from_the_plain_scores(tmp_path, monkeypatch, no_page):
    videos = write_benchmark(tmp_path / "set", each=3, sources=("real/camera", "fake/beta"))
    reads, read_footage = Counter(), degrade.read_footage

    def counting(path, *args, **options):
        reads[path] += 1
        return read_footage(path, *args, **options)

    monkeypatch.setattr(degrade, "read_footage", counting)
    harsh = {"jpeg_qualities": (2,), "h264_crfs": (10, 51), "h265_crfs": (51,)}
    settings = quick_settings(robustness=True, **harsh)
    scorers = [GrainScorer(), RepeatScorer("repeats")]
    grain, repeats = evaluate(scorers, videos, out=tmp_path / "out", settings=settings).runs
    assert list(reads.values()) == [1] * 6
    curves = grain.robustness.curves
    for kind in ("blur σ", "JPEG quality", "H.264 CRF", "H.265 CRF", "scale"):
        assert curves[kind][0].mean_auc == grain.figures.mean_auc.value
        assert (curves[kind][0].recall, curves[kind][-1].recall) == (2 / 3, 0), kind
    assert curves["H.264 CRF"][1].recall == 2 / 3
    # This detector reads grain, so it is not misled when only the reals lose theirs.
    for kind in ("H.264 CRF", "denoising radius", "twice H.264 CRF"):
        assert curves[kind][-1].reals_only_auc >= curves[kind][0].mean_auc, kind
    assert [point.recall for point in repeats.robustness.curves["frame rate"]] == [1, 1, 1, 0]
