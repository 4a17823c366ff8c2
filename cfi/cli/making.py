"""The commands that make shards and detectors. Each imports what it needs when it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import cfi
from cfi.cli.options import (
    THEN,
    Config,
    Device,
    FalseAlarmRate,
    Json,
    Out,
    Overwrite,
    Preset,
    Seed,
    split_arguments,
)

if TYPE_CHECKING:
    from cfi.train.runs.record import Run

_VIDEOS = (
    "Files, a folder, a folder of real/<source>/ and fake/<generator>/, a CSV or a benchmark."
    + THEN
)
Videos = Annotated[list[str], Argument(metavar="VIDEOS", help=_VIDEOS)]
Data = Annotated[
    list[str],
    Argument(
        metavar="DATA",
        help="Shard sets, or videos to make counterfactuals of while training." + THEN,
    ),
]


def generate(
    arguments: Videos,
    out: Annotated[
        str,
        Option("--out", "-o", metavar="FOLDER", help="Where to write. May be s3://bucket/path."),
    ],
    preset: Preset = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Store clips and their counterfactuals as shards.

    Videos with no label count as real. Run it again to finish a job that was stopped, or to add
    new videos.

    \b
    Example:
      cfi generate footage/ --out out/shards --preset small shards.windows=2
    """
    from cfi.cli import views

    videos, overrides = split_arguments(arguments, needs="the videos")
    settings = cfi.load_settings(preset, overrides, config, seed, device)
    manifest = cfi.generate_shards(videos, out=out, settings=settings)
    counts = manifest.counts
    if json:
        return views.show_json(counts | {"skipped": manifest.skipped})
    held = ", ".join(f"{number} {role}" for role, number in counts["views"].items())
    views.say(f"{out} holds {counts['videos']} videos ({held} clips); {counts['skipped']} skipped.")
    options = {"--preset": preset, "--config": config, "--seed": seed, "--device": device}
    chosen = [word for pair in options.items() if pair[1] is not None for word in pair]
    run = Path("out") if "://" in out else Path(out).parent
    kept = [each for each in overrides if not each.startswith("slurm.")]
    views.suggest("cfi", "train", out, "--out", run / "run", *chosen, *kept)


def train(
    arguments: Data,
    out: Out,
    preset: Preset = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Train a detector and set its threshold.

    Run it again to go on with a job that was stopped.

    \b
    Example:
      cfi train out/shards --out out/run --preset small lora.rank=16
    """
    data, overrides = split_arguments(arguments, needs="a shard set")
    settings = cfi.load_settings(preset, overrides, config, seed, device)
    _show_run(cfi.train_detector(data, out=out, settings=settings, overwrite=overwrite), out, json)


def calibrate(
    run: Annotated[str, Argument(metavar="RUN", help="A run, a hub id or a published detector.")],
    arguments: Videos,
    out: Out,
    false_alarm_rate: FalseAlarmRate = None,
    device: Device = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Set a detector's threshold on your own real videos.

    Nothing is trained. It takes 19 videos for 5% false alarms, and 99 for 1%.

    \b
    Example:
      cfi calibrate out/run my-footage/ --out out/my-run --false-alarm-rate 0.01
    """
    videos, overrides = split_arguments(arguments, needs="the videos")
    settings = cfi.load_settings(None, overrides, device=device)
    calibrated = cfi.calibrate(
        run,
        videos,
        out=out,
        false_alarm_rate=false_alarm_rate,
        settings=settings,
        overwrite=overwrite,
    )
    _show_run(calibrated, out, json)


def grid(
    arguments: Data,
    out: Out,
    test: Annotated[
        list[Path] | None,
        Option(metavar="VIDEOS", help="Labelled videos to measure on. May repeat."),
    ] = None,
    preset: Preset = None,
    config: Config = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Train variants over several seeds, and tabulate them.

    By default the variants are plain, with counterfactuals and with the dual head. Without
    --test, they are measured on the data's own sources, left out in turn. Run it again to finish
    it, or to add seeds or variants.

    \b
    Example:
      cfi grid out/shards --test benchmark/ --out out/grid grid.studies=readouts
    """
    from cfi.cli import views

    data, overrides = split_arguments(arguments, needs="a shard set")
    settings = cfi.load_settings(preset, overrides, config, device=device)
    rows = cfi.run_grid(data, test, out=out, settings=settings)
    if json:
        return views.show_json(rows)
    from cfi.train.grid.tables import cells

    shown = ("mean_auc", "worst_generator", "worst_real_source", "false_alarm_rate", "caught")
    header, *body = cells(rows, shown)
    views.show_table(header, body)
    views.say(
        f"Per cent, as mean ± deviation over seeds. More in {out / 'table'}.md, .csv and .tex."
    )


def demo(
    out: Out = Path("out/demo"), seed: Seed = None, device: Device = None, json: Json = False
) -> None:
    """Run all three steps, small, with no data to bring.

    It downloads two models (420 MB) and takes a few minutes on a laptop.

    \b
    Example:
      cfi demo
    """
    from cfi.cli import views
    from cfi.cli.evaluation_view import show_evaluation
    from cfi.train.demo import CAVEAT

    evaluation = cfi.run_demo(out=out, seed=seed or 0, device=device or "auto")
    if json:
        return views.show_json(evaluation)
    show_evaluation(evaluation, views.console)
    views.say(f"\n{CAVEAT}\nOpen {out / 'report/report.html'} and {out / 'counterfactuals.png'}.")


def _show_run(run: "Run", out: Path, json: bool) -> None:
    from cfi.cli import views
    from cfi.train.runs.card import describe_run

    if json:
        return views.show_json(run)
    views.show_facts(f"Saved {out}", describe_run(run))
    views.suggest("cfi", "evaluate", out, "VIDEOS", "--out", out.parent / "report")
