"""Tell AI-generated video from real video. Each command of the `cfi` program is one call here."""

from typing import TYPE_CHECKING

from cfi import models
from cfi.base.errors import CfiError, VideoError
from cfi.base.lazy import lazy_names

if TYPE_CHECKING:
    from cfi.generation import generate_shards
    from cfi.intervention import Intervention, fuse
    from cfi.presets import load_settings
    from cfi.shards.video import read_clip
    from cfi.train.catalogue import list_models
    from cfi.train.demo import run_demo
    from cfi.train.evaluation import evaluate
    from cfi.train.fitting import train_detector
    from cfi.train.grid import run_grid
    from cfi.train.inspection import inspect
    from cfi.train.report import draw_timeline
    from cfi.train.runs import calibrate, load_detector

__version__ = "0.1.0"
__all__ = [
    "CfiError",
    "Intervention",
    "VideoError",
    "calibrate",
    "draw_timeline",
    "evaluate",
    "fuse",
    "generate_shards",
    "inspect",
    "list_models",
    "load_detector",
    "load_settings",
    "models",
    "read_clip",
    "run_demo",
    "run_grid",
    "train_detector",
]
__getattr__ = lazy_names(
    __name__,
    {
        "Intervention": "intervention",
        "calibrate": "train.runs",
        "draw_timeline": "train.report",
        "evaluate": "train.evaluation",
        "fuse": "intervention.fusion",
        "generate_shards": "generation",
        "inspect": "train.inspection",
        "list_models": "train.catalogue",
        "load_detector": "train.runs",
        "load_settings": "presets",
        "read_clip": "shards.video",
        "run_demo": "train.demo",
        "run_grid": "train.grid",
        "train_detector": "train.fitting",
    },
)
