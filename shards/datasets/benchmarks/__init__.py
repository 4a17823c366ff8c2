"""The public benchmarks, recognised as they were downloaded."""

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
    readers = [kind() for kind in BENCHMARKS]
    reader = _recognise(folders, readers)
    if reader is None and (target := root.resolve()) != absolute(root):
        folders = [replace(folder, root=target) for folder in folders]
        reader = _recognise(folders, readers)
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
    readers = [kind(use_lists=False) for kind in BENCHMARKS]
    for draft in drafts:
        for path in (absolute(draft.path), Path(draft.target)):
            folder = Folder(path.parent, (), [replace(draft, path=path)])
            if reader := _recognise([folder], readers):
                for known in reader.place(folder) or ():
                    draft.label, draft.source = known.label, known.source
                break


def _recognise(folders: Sequence[Folder], readers: Sequence[Benchmark]) -> Benchmark | None:
    return next((reader for reader in readers if any(map(reader.marks, folders))), None)
