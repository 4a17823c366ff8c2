"""The public benchmarks, recognised as they were downloaded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.base.progress import note
from cfi.shards.datasets.benchmarks.aigvdbench import AIGVDBench
from cfi.shards.datasets.benchmarks.base import Benchmark
from cfi.shards.datasets.benchmarks.genvidbench import GenVidBench
from cfi.shards.datasets.benchmarks.genvideo import GenVideo
from cfi.shards.datasets.benchmarks.gvd import GVD
from cfi.shards.datasets.benchmarks.gvf import GVF
from cfi.shards.datasets.records import Draft, Listing, Split
from cfi.shards.datasets.walk import Folder, absolute
from cfi.shards.tables import label_word

BENCHMARKS: tuple[type[Benchmark], ...] = (GenVidBench, GenVideo, AIGVDBench, GVD, GVF)


def read_benchmark(root: Path, folders: Sequence[Folder], split: Split) -> Listing | None:
    """The listing of the benchmark that `root` is or lies in, or None if it is no benchmark."""
    reader = _recognise(folders)
    if reader is None and (target := root.resolve()) != absolute(root):
        folders = [replace(folder, root=target) for folder in folders]
        reader = _recognise(folders)
    if reader is None:
        return None
    name = reader.protocol.name
    drafts = []
    for folder in folders:
        if (own := reader.place(folder)) is None:
            if all(any(label_word(part) is not None for part in f.parts) for f in folders):
                return None  # a user's own real/ and fake/, with borrowed folder names
            raise CfiError(
                f"{root} holds {name} and also {folder.drafts[0].name}, which is no part of it. "
                "Give the folders of each dataset as separate inputs."
            )
        drafts += own
    if reader.unlisted:
        note(f"Left out {reader.unlisted} videos in {root} that {name}'s own lists do not name.")
    if split != "all" and any(draft.split is None for draft in drafts):
        raise CfiError(
            f"{root} is {name} without its split lists. {reader.split_advice}, "
            "or take everything with data.split=all."
        )
    return Listing(drafts, name, protocol=reader.protocol)


def label_files(drafts: Sequence[Draft]) -> None:
    """Give files that were named one by one the label and source that their benchmark has."""
    by_folder = defaultdict(list)
    for draft in drafts:
        by_folder[absolute(draft.path).parent].append(draft)
    for path, siblings in by_folder.items():
        folder = Folder(path, (), siblings)
        if (reader := _recognise([folder])) and (own := reader.place(folder)):
            known = {draft.name: draft for draft in own}
            for draft in siblings:  # a folder has one label, so unlisted files share it
                like = known.get(draft.name, own[0])
                draft.label, draft.source = like.label, like.source


def _recognise(folders: Sequence[Folder]) -> Benchmark | None:
    readers = (kind() for kind in BENCHMARKS)
    return next((reader for reader in readers if any(map(reader.marks, folders))), None)
