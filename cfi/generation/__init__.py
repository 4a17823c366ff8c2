"""From videos to a shard set."""

from cfi.generation.job import generate_shards

__all__ = ["generate_shards"]
