"""What a path holds."""

from cfi.train.inspection.summaries import Summary, inspect

__all__ = ["Summary", "inspect"]
