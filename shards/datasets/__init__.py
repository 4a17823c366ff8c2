"""Which videos an input holds, and what each one is. Nothing here opens a video."""

from cfi.shards.datasets.find import borrow_reals, find_videos
from cfi.shards.datasets.records import Dataset, Entry, Protocol, Split

__all__ = ["Dataset", "Entry", "Protocol", "Split", "borrow_reals", "find_videos"]
