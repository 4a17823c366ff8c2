"""Data on disk: videos, dataset layouts and shard sets."""
