"""G2VD's metadata: one JSON list a source, in `dataset_metadata/<set>/<source>_metadata.json`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cfi.base.errors import CfiError
from cfi.shards.datasets.benchmarks.base import Benchmark, video_id
from cfi.shards.datasets.benchmarks.genvidbench import TRAINING, GenVidBench
from cfi.shards.datasets.benchmarks.genvideo import GenVideo
from cfi.shards.datasets.benchmarks.gvd import GVD
from cfi.shards.datasets.benchmarks.gvf import GVF
from cfi.shards.datasets.lists import locator
from cfi.shards.datasets.records import Draft, Listing
from cfi.shards.datasets.walk import absolute, walk
from cfi.shards.tables import parse_label, read_text

METADATA_SUFFIX = "_metadata.json"
_BENCHMARKS: dict[str, type[Benchmark]] = {
    "genvidbench-143k": GenVidBench,
    "genvideo-2271k": GenVideo,
    "gvd-11k": GVD,
    "gvf-2.8k": GVF,
}


@dataclass
class _Info:
    base_label: str | int
    generation_source_label: str | None = None
    semantic_source_label: str | None = None


@dataclass
class _Element:
    video_path: str | None = None
    info_dict: _Info | None = None


@dataclass
class _Video:
    path: str
    label: int
    source: str
    caption: str


def metadata_files(folder: Path) -> list[Path]:
    """The lists of one set, or of a folder of sets."""
    return sorted(
        [*folder.glob(f"[!.]*{METADATA_SUFFIX}"), *folder.glob(f"*/[!.]*{METADATA_SUFFIX}")]
    )


def read_metadata(files: Sequence[Path]) -> list[Listing]:
    """One listing for each dataset that the files name in the first part of their paths."""
    datasets: dict[Path, list[_Video]] = defaultdict(list)
    for file in files:
        by_name = defaultdict(list)
        for video in _read_file(file):
            by_name[video.path.partition("/")[0]].append(video)
        for name, videos in by_name.items():
            datasets[_find_dataset(file, name)] += videos
    return [_read_dataset(folder, videos) for folder, videos in datasets.items()]


def _find_dataset(file: Path, name: str) -> Path:
    for parent in absolute(file).parents[:4]:
        # The lists' own folder has the dataset's name too, but no subfolders.
        if (parent / name).is_dir() and any(map(Path.is_dir, (parent / name).iterdir())):
            return parent / name
    raise CfiError(
        f"{file} lists videos in {name}/, which is not beside it or in the three folders above. "
        "Link the dataset there under that name."
    )


def _read_file(file: Path) -> Iterator[_Video]:
    try:
        for element in TypeAdapter(list[_Element]).validate_json(read_text(file)):
            if element.video_path and (info := element.info_dict):
                yield _Video(
                    element.video_path,
                    parse_label(str(info.base_label)),
                    info.generation_source_label or file.name.removesuffix(METADATA_SUFFIX),
                    info.semantic_source_label or "",
                )
    except (ValidationError, CfiError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise CfiError(
            f"{file} is not G2VD metadata ({cause}). List other videos in a CSV file."
        ) from None


def _read_dataset(folder: Path, videos: Sequence[_Video]) -> Listing:
    kind = _BENCHMARKS.get(folder.name)
    # The folder may be the official download, whose subfolders have other names than G2VD's.
    on_disk: dict[tuple[str, str], Draft] = {}
    if kind:
        reader = kind(use_lists=False)
        for inner in walk(folder):
            for draft in reader.place(inner) or ():
                on_disk[draft.source, video_id(draft.path.name)] = draft
    locate = locator(folder.parent)
    drafts = []
    for video in videos:
        draft = locate(video.path)
        if found := on_disk.get((video.source, video_id(draft.path.name))):
            draft.group = found.group
            if not draft.path.exists():
                draft.path, draft.target = found.path, found.target
        draft.label, draft.source, draft.caption = video.label, video.source, video.caption
        if kind:
            trains = kind is GenVidBench and video.source in TRAINING.values()
            draft.split = "train" if trains else "test"
        drafts.append(draft)
    if kind is None:
        return Listing(drafts, "G2VD metadata")
    return Listing(drafts, f"{kind.protocol.name} (G2VD metadata)", protocol=kind.protocol)
