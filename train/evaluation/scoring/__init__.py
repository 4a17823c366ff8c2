"""The work that needs a detector: scoring videos as they are, and degraded."""

from cfi.train.evaluation.scoring.videos import check_labelled, score_videos

__all__ = ["check_labelled", "score_videos"]
