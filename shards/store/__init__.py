"""Shard sets: plain tar files of lossless clips, and a manifest."""

from cfi.shards.store.manifest import MANIFEST, Manifest, Shard
from cfi.shards.store.reader import ShardSet, Span, is_shard_set
from cfi.shards.store.sample import NATIVE, ORIGINAL, Record, Role, Sample, View
from cfi.shards.store.writer import write_shard

__all__ = [
    "MANIFEST",
    "NATIVE",
    "ORIGINAL",
    "Manifest",
    "Record",
    "Role",
    "Sample",
    "Shard",
    "ShardSet",
    "Span",
    "View",
    "is_shard_set",
    "write_shard",
]
