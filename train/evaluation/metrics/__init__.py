"""From a table of scores to figures with intervals."""

from cfi.train.evaluation.metrics.benchmarks import as_published
from cfi.train.evaluation.metrics.figures import (
    Difference,
    Estimate,
    Figures,
    GeneratorFigures,
    RealSourceFigures,
    compare,
    measure,
)

__all__ = [
    "Difference",
    "Estimate",
    "Figures",
    "GeneratorFigures",
    "RealSourceFigures",
    "as_published",
    "compare",
    "measure",
]
