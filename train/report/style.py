"""One look for every plot: readable in grey and to colour-blind readers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours. Colour never works alone: a dash or a marker always says the same.
REAL, GENERATED, FAINT = "#0072B2", "#D55E00", "#8a8f98"
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^DvPX"
_WIDTH_INCHES = 4.2
_LONGEST_LABEL = 24

_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e3e5e8",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "text.parse_math": False,  # a generator may be called $x$
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "cfi",
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Figures are made and saved inside this, whatever the user's matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_plot(height: float = 3.2, **axes: Any) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    return figure, figure.add_subplot(**axes)


def series(index: int, **changes: Any) -> dict[str, Any]:
    """The look of the `index`-th of several lines."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        **changes,
    }


def label(name: str, longest: int = _LONGEST_LABEL) -> str:
    name = "".join(each if each.isprintable() else "?" for each in name)
    if len(name) > longest:
        name = f"{name[: longest // 2]}…{name[1 - longest // 2 :]}"
    # Matplotlib leaves a name that starts with an underscore out of the legend.
    return f" {name}" if name.startswith("_") else name


def legend(figure: Figure, columns: int = 2) -> None:
    figure.legend(loc="outside lower center", ncols=columns)


def render(figure: Figure, kind: str) -> bytes:
    """The file's bytes, without the date that would make two renderings differ."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(kind)
    buffer = BytesIO()
    figure.savefig(buffer, format=kind, metadata=undated, dpi=150)
    figure.set_layout_engine(None)  # laid out once, for every format
    return buffer.getvalue()
