"""Variants of a detector over several seeds, as one table."""

from cfi.train.grid.job import run_grid

__all__ = ["run_grid"]
