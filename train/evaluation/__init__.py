"""How well a detector does, and whether to believe it."""

from cfi.train.evaluation.job import evaluate
from cfi.train.evaluation.metrics import Estimate, Figures, compare, measure
from cfi.train.evaluation.results import Evaluation
from cfi.train.evaluation.scoring.videos import score_videos
from cfi.train.evaluation.table import Row, ScoreTable, read_scores, write_scores

__all__ = [
    "Estimate",
    "Evaluation",
    "Figures",
    "Row",
    "ScoreTable",
    "compare",
    "evaluate",
    "measure",
    "read_scores",
    "score_videos",
    "write_scores",
]
