"""report.html, which is one file that works offline, and the plots beside it."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from cfi.base.errors import VideoError
from cfi.shards.video import Sampling, read_windows
from cfi.train.evaluation.analyses import Points
from cfi.train.evaluation.results import Evaluation
from cfi.train.evaluation.table import Row, ScoreTable
from cfi.train.report import plots, tables
from cfi.train.report.plots import Plot
from cfi.train.report.style import plot_style, render
from cfi.train.report.tables import Grid


@dataclass(frozen=True)
class _Picture:
    title: str
    caption: str
    address: str


@dataclass(frozen=True)
class _Mistake:
    row: Row
    address: str | None


def build_report(
    evaluation: Evaluation,
    scores: Sequence[ScoreTable],
    points: Sequence[Points | None],
    *,
    paths: Mapping[str, Path],
    mistakes: int,
    plot_format: str,
) -> dict[str, bytes]:
    """The report's files by name. `paths` leads from a video's name to its file, where known."""
    runs, files = evaluation.runs, {}

    def pictures(drawn: Iterable[Plot]) -> Iterator[_Picture]:
        for plot in drawn:
            rendered = {
                kind: render(plot.figure, kind) for kind in dict.fromkeys(["svg", plot_format])
            }
            files[f"plots/{plot.name}.{plot_format}"] = rendered[plot_format]
            yield _Picture(plot.title, plot.caption, _address(rendered["svg"], "svg+xml"))

    def titled(title: str, name: str) -> str:
        return title if len(runs) == 1 else f"{title} ({name})"

    def own(grid: Grid, name: str) -> Grid:
        return replace(grid, title=titled(grid.title, name))

    with plot_style():
        sections = [
            {"anchor": anchor, "title": title, "plots": list(pictures(drawn))}
            for anchor, title, drawn in (
                ("plots", "Performance", plots.performance_plots(runs, scores, evaluation.audit)),
                ("robustness", "Robustness", plots.robustness_plots(runs)),
                ("features", "Inside the detector", plots.analysis_plots(runs, points)),
            )
        ]
    galleries = [
        {
            "title": titled(title, table.name),
            "mistakes": [_Mistake(row, _thumbnail(paths.get(row.name))) for row in rows],
        }
        for table in scores
        for title, rows in worst_mistakes(table, mistakes).items()
        if rows
    ]
    audit = tables.of_audit(evaluation.audit) if evaluation.audit else []
    audit += [own(tables.detector_audit(run), run.name) for run in runs]
    details = [own(grid, run.name) for run in runs for grid in tables.of_run(run)]
    details += [*tables.published(evaluation), tables.differences(evaluation.differences)]

    environment = Environment(
        loader=PackageLoader("cfi.train.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        runs=runs,
        conditions=tables.conditions(evaluation),
        headline=tables.headline(evaluation),
        plots=[section for section in sections if section["plots"]],
        mistakes=galleries,
        audit=[grid for grid in audit if grid.rows],
        details=[grid for grid in details if grid.rows],
    )
    return files | {"report.html": page.encode()}


def worst_mistakes(table: ScoreTable, count: int) -> dict[str, list[Row]]:
    rows = [table.rows[index] for index in table.ascending]
    alarms = [row for row in reversed(rows) if not row.label and row.score > table.threshold]
    misses = [row for row in rows if row.label and row.score <= table.threshold]
    return {"Real, but flagged": alarms[:count], "Generated, but passed as real": misses[:count]}


def _thumbnail(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        (window,) = read_windows(path, Sampling(frames=2, seconds=0.2, size=192), limit=1)
    except VideoError:  # another detector may have read what this one cannot
        return None
    buffer = BytesIO()
    Image.fromarray(window.pixels[0].permute(1, 2, 0).numpy()).save(buffer, "JPEG", quality=80)
    return _address(buffer.getvalue(), "jpeg")


def _address(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(image).decode()}"
