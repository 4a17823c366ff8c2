import csv
from dataclasses import replace
from itertools import count
from statistics import fmean, stdev

import pytest

import cfi
from cfi import CfiError
from cfi.train.data import open_source
from cfi.train.grid import job
from cfi.train.grid.leaving import score_left_out, source_folds
from support import autoencoders, backbones, layouts
from support.jobs import frames_of, settings, write_frames

pytestmark = pytest.mark.usefixtures("tiny")


@pytest.fixture
def grid(made, tmp_path):
    def run(*overrides):
        own = settings("adaptation=frozen", "readout=vpvp", "grid.adaptations=frozen", *overrides)
        return cfi.run_grid(made / "shards", made / "test", out=tmp_path / "grid", settings=own)

    return run


def test_a_grid_resumes_and_its_tables_hold_what_evaluate_gives(grid, made, tmp_path, monkeypatch):
    grid("grid.seeds=1")
    trained, train = [], job.train_detector
    monkeypatch.setattr(
        job, "train_detector", lambda *a, **k: trained.append(k["out"]) or train(*a, **k)
    )
    rows = grid("grid.seeds=[1,2]", "grid.studies=[ablation,readouts]", "grid.readouts=[mean,vpvp]")
    assert [row.variant for row in rows] == [
        "plain",
        "+ counterfactuals",
        "+ dual head",
        "mean, frozen",
        "vpvp, frozen",
    ]
    assert len(trained) == 5  # three were there, and the last variant is the third again

    runs = [tmp_path / "grid/plain" / f"seed-{seed}" for seed in (1, 2)]
    results = cfi.evaluate(runs, made / "test", out=tmp_path / "report", settings=settings()).runs
    aucs = [result.figures.mean_auc.value for result in results]
    cell = f"{100 * fmean(aucs):.1f} ± {100 * stdev(aucs):.1f}"
    assert f"| plain | {cell} |" in (tmp_path / "grid/table.md").read_text(encoding="utf-8")
    assert (
        f"plain & {cell.replace('±', '$@$')} &".replace("@", r"\pm")
        in (tmp_path / "grid/table.tex").read_text()
    )
    with (tmp_path / "grid/table.csv").open(encoding="utf-8-sig") as file:
        assert float(next(csv.DictReader(file))["mean"]) == pytest.approx(fmean(aucs))

    with pytest.raises(CfiError, match=r"trained with other train\.lr"):
        grid("grid.seeds=1", "train.lr=0.5")


def test_own_variants_keep_their_names_as_text(grid, tmp_path):
    (tmp_path / "own.yaml").write_text('grid:\n  variants:\n    "=a_b|c": [readout=mean]\n')
    own = cfi.load_settings(config=tmp_path / "own.yaml").grid.variants
    assert own == {"=a_b|c": ("readout=mean",)}
    grid("grid.seeds=1", "grid.studies=[]", "grid.variants={a_b%:['readout=mean']}")
    assert r"a\_b\% &" in (tmp_path / "grid/table.tex").read_text()
    assert r"| a\_b% |" in (tmp_path / "grid/table.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("preset", "rows"), [("g2vd", 3), ("vpvp", 6)])
def test_a_papers_table_comes_from_a_benchmark_as_downloaded(tmp_path, monkeypatch, preset, rows):
    own, seeds = settings("vae.pool=taehv", "grid.seeds=40", preset=preset), count()
    monkeypatch.setenv("CFI_WEIGHTS", str(tmp_path / "weights"))
    backbones.save_tiny(own.backbone, tmp_path / "weights")
    autoencoders.save_tiny("taehv", tmp_path / "weights")
    root = layouts.genvidbench(
        tmp_path, write=lambda path: write_frames(path, frames_of(next(seeds)))
    )
    table = cfi.run_grid(root, root, out=tmp_path / "grid", settings=own)
    assert len(table) == rows
    tested = {name for name in table[0].figures if name.startswith("auc/")}
    assert tested == {"auc/cogvideo", "auc/mora", "auc/musev", "auc/svd"}
    run = cfi.load_detector(next((tmp_path / "grid").glob("*/seed-40")))
    assert run.real_sources == {"vript"} and "pika" in run.generators


@pytest.mark.parametrize("generators", [True, False])
def test_without_a_test_set_each_source_is_left_out_in_turn(made, tmp_path, generators):
    chosen = () if generators else ("data.exclude=[gen-a,gen-b]",)
    variants = ("grid.studies=[]", "grid.variants={own:['head=single']}", "grid.seeds=1")
    own = settings("adaptation=frozen", *variants, *chosen)
    (row,) = cfi.run_grid(made / "shards", out=tmp_path, settings=own)
    tested = ("auc/gen-a", "auc/gen-b") if generators else ("auc/counterfactuals",)
    assert {name for name in row.figures if name.startswith("auc/")} == set(tested)
    by_source = [row.figures[f"real_auc/cam-{n}"].mean for n in (0, 1)]
    assert row.figures["worst_real_source"].mean == min(by_source)
    assert row.figures["mean_auc"].mean == pytest.approx(fmean(by_source))

    scored = []
    for folder in tmp_path.glob("own/seed-1-fold-*"):
        with (folder / "scores-left-out.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        run = cfi.load_detector(folder)
        assert {row["source"] for row in rows}.isdisjoint(run.real_sources | run.generators)
        scored += [row["path"] for row in rows]
    assert len(scored) == len(set(scored)) == (36 if generators else 48)


def test_one_real_source_cannot_be_left_out(made, tmp_path):
    with pytest.raises(CfiError, match="two real sources"):
        cfi.run_grid(made / "shards", out=tmp_path, settings=settings("data.exclude=cam-0"))


def test_every_fold_has_a_generator_and_copies_are_not_unseen(made):
    source = open_source(made / "shards", settings(), workers=0)
    reals = [item for item in source.items if not item.label]
    spread = [replace(item, source=f"cam-{n % 4}") for n, item in enumerate(reals)]
    spread[0] = replace(spread[0], fingerprint=spread[1].fingerprint)
    source.items = spread + [item for item in source.items if item.label]
    assert source_folds(source) == [("cam-0", "cam-2", "gen-a"), ("cam-1", "cam-3", "gen-b")]
    table = score_left_out(cfi.load_detector(made / "run"), source, ["cam-0"])
    assert {row.name for row in table.rows} == {item.name for item in spread[4::4]}
