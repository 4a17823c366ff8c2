"""The commands that use detectors and look at data. Each imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import cfi
from cfi.base.errors import CfiError, VideoError, unknown
from cfi.cli.options import (
    THEN,
    Config,
    Device,
    FalseAlarmRate,
    Json,
    Out,
    Overwrite,
    Seed,
    split_arguments,
)

_RUN = "A run's folder, a hub id, a name from `cfi list` or the file of a V-PVP head"


def evaluate(
    run: Annotated[str, Argument(metavar="RUN", help=f"{_RUN}; or any detector's scores.csv.")],
    out: Out,
    arguments: Annotated[
        list[str] | None,
        Argument(
            metavar="VIDEOS",
            help="A folder of real/<source>/ and fake/<generator>/, a CSV or a benchmark." + THEN,
        ),
    ] = None,
    compare: Annotated[
        list[str] | None,
        Option(metavar="RUN", help="Another run or scores.csv for the same report. May repeat."),
    ] = None,
    reals: Annotated[
        list[Path] | None, Option(metavar="VIDEOS", help="Borrow this dataset's real videos.")
    ] = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Measure a detector per generator, and audit the result.

    It writes report.html, metrics.json and scores.csv.

    \b
    Example:
      cfi evaluate out/run benchmark/ --out out/report evaluate.robustness=true
    """
    from cfi.cli import views

    paths, overrides = split_arguments(arguments, needs=None)
    _allow(overrides, "evaluate.", "data.split", "data.fraction")
    settings = cfi.load_settings(None, overrides, config, seed, device)
    more = [path for path in paths if Path(path, "run.json").is_file()]
    evaluation = cfi.evaluate(
        [run, *more, *(compare or ())],
        [path for path in paths if path not in more] or None,
        out=out,
        settings=settings,
        reals=reals or None,
        overwrite=overwrite,
    )
    if json:
        return views.show_json(evaluation)
    from cfi.cli.evaluation_view import show_evaluation

    show_evaluation(evaluation, views.console)
    views.say(f"\nOpen {out / 'report.html'}")


def predict(
    run: Annotated[str, Argument(metavar="RUN", help=f"{_RUN}.")],
    arguments: Annotated[
        list[str], Argument(metavar="VIDEOS", help="Files, folders or CSVs." + THEN)
    ],
    false_alarm_rate: FalseAlarmRate = None,
    draw: Annotated[
        Path | None, Option(metavar="FILE", help="Draw one video's timeline and gate.")
    ] = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Say whether videos are real or generated.

    A video is scored along its whole length. The exit status is 1 if one could not be read.

    \b
    Example:
      cfi predict out/run clip.mp4 --false-alarm-rate 0.1 --draw timeline.png
    """
    from cfi.cli import views

    given, overrides = split_arguments(arguments, needs="the videos")
    _allow(overrides)
    settings = cfi.load_settings(None, overrides, device=device)
    paths = [path for each in given for path in _videos_in(each)]
    if draw and len(paths) > 1:
        raise CfiError(f"--draw shows one video, and there are {len(paths)}. Give one.")
    scorer = cfi.load_detector(
        run, device=settings.device, precision=settings.precision, false_alarm_rate=false_alarm_rate
    )
    failed = False
    for path in paths:
        try:
            prediction = scorer.predict(path)
        except VideoError as error:
            failed = True
            if json:
                views.show_json({"path": path, "error": str(error)})
            else:
                views.say(f"{path}: cannot be scored: {error}")
            continue
        (views.show_json if json else views.show_prediction)(prediction)
        if draw:
            cfi.draw_timeline(scorer, path, prediction, draw)
    raise Exit(int(failed))


def inspect(
    arguments: Annotated[
        list[str],
        Argument(
            metavar="PATH",
            help="A video, a dataset, a shard set, a run or a report." + THEN,
        ),
    ],
    draw: Annotated[
        Path | None,
        Option(metavar="FILE.png", help="Draw a shard set's real and counterfactual frames."),
    ] = None,
    audit: Annotated[bool, Option(help="Look for shortcuts and duplicates in a dataset.")] = True,
    against: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Also look for videos that this run or shard set holds."),
    ] = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Say what a path holds.

    \b
    Examples:
      cfi inspect benchmark/ --against out/run
      cfi inspect out/shards --draw pairs.png
    """
    from cfi.cli import views

    paths, overrides = split_arguments(arguments, needs="a path")
    settings = cfi.load_settings(None, overrides, seed=seed)
    for path in paths:
        summary = cfi.inspect(path, draw=draw, audit=audit, against=against, settings=settings)
        if json:
            views.show_json({"path": path, "kind": summary.kind} | summary.data)
            continue
        views.show_facts(f"{path} is a {summary.kind}", summary.facts)
        if summary.audit:
            from cfi.cli.evaluation_view import show_audit

            show_audit(summary.audit, views.console)


def list_names(
    kind: Annotated[
        str | None, Argument(metavar="[KIND]", help="vaes, backbones, presets or detectors.")
    ] = None,
    json: Json = False,
) -> None:
    """List the VAEs, backbones, presets and published detectors.

    \b
    Example:
      cfi list vaes
    """
    from cfi.cli import views

    kinds = cfi.list_models()
    if kind is not None:
        if kind not in kinds:
            raise unknown("kind", kind, kinds)
        kinds = {kind: kinds[kind]}
    if json:
        return views.show_json(kinds)
    for title, rows in kinds.items():
        views.show_table([title, *list(rows[0])[1:]], [list(row.values()) for row in rows])


def _allow(overrides: list[str], *prefixes: str) -> None:
    """A setting that would do nothing is refused."""
    for text in overrides:
        if not text.startswith(("precision=", "workers=", "seed=", "device=", *prefixes)):
            cfi.load_settings(None, [text])  # a misspelt name gets its own message
            raise CfiError(f"{text} has no effect here, as the run fixes how it scores. Drop it.")


def _videos_in(given: str) -> list[str]:
    """A single video stays as it was typed, and a missing one stops none of the others."""
    from cfi.shards.datasets import find_videos

    if not Path(given).exists():
        return [given]
    found = [entry.path for entry in find_videos(given, labels=False).entries]
    return (
        [given]
        if len(found) == 1 and found[0].resolve() == Path(given).resolve()
        else list(map(str, found))
    )
