"""Writing one shard."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from webdataset import TarWriter

from cfi.base.files import atomic
from cfi.shards.store.manifest import Shard
from cfi.shards.store.members import Tally
from cfi.shards.store.sample import ORIGINAL, Sample


def write_shard(path: Path, samples: Sequence[Sample]) -> Shard:
    """The file appears only when complete, and the same samples always give the same bytes."""
    with atomic(path) as file, TarWriter(tally := Tally(file), encoder=False, mtime=0) as tar:
        for sample in samples:
            tar.write(sample.to_members())
    records = [sample.record for sample in samples]
    videos = {record.video: record for record in records}.values()
    return Shard(
        name=path.name,
        size=tally.size,
        sha256=tally.hash.hexdigest(),
        samples=len(records),
        views=dict(Counter(view.role for record in records for view in record.views.values())),
        sources=dict(Counter(f"{r.views[ORIGINAL].role}/{r.source}" for r in videos)),
        videos={record.file: record.video for record in videos},
    )
