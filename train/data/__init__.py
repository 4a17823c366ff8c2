"""What training reads: clips from shards or videos, split, batched and augmented."""

from collections.abc import Sequence

from cfi.base.errors import CfiError
from cfi.base.files import StrPath, as_paths
from cfi.base.places import is_url
from cfi.base.team import ALONE, Team
from cfi.generation.videos import training_entries
from cfi.settings import Settings
from cfi.shards.store import ShardSet, is_shard_set
from cfi.train.data.online import OnlineClips
from cfi.train.data.source import Source
from cfi.train.data.stored import StoredClips


def open_source(
    data: StrPath | Sequence[StrPath], settings: Settings, *, workers: int, team: Team = ALONE
) -> Source:
    paths = as_paths(data, urls=True)
    stored = [path for path in paths if is_shard_set(path)]
    if not stored and not any(map(is_url, paths)):
        entries = team.once(lambda: training_entries(paths, settings))
        return OnlineClips(entries, settings, team, workers=workers)
    if other := [path for path in paths if path not in stored]:
        raise CfiError(
            f"{other[0]} is not a shard set. Give only shard sets, or only videos on a disk."
        )
    return StoredClips([ShardSet(path) for path in stored], settings, team)
