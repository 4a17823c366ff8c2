"""From the paths that a user gives to one dataset."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from cfi.base.errors import CfiError, unknown
from cfi.base.files import StrPath, as_paths
from cfi.shards.datasets.benchmarks import label_files, read_benchmark
from cfi.shards.datasets.benchmarks.g2vd import METADATA_SUFFIX, metadata_files, read_metadata
from cfi.shards.datasets.folders import FILES, read_file, read_plain, read_tree
from cfi.shards.datasets.lists import read_list
from cfi.shards.datasets.names import distinct, name_entries
from cfi.shards.datasets.records import Dataset, Listing, Protocol, Split
from cfi.shards.datasets.subsets import pick_fraction, pick_split
from cfi.shards.datasets.walk import holds_frames, walk
from cfi.shards.suffixes import TABLE_SUFFIXES

Inputs = StrPath | Sequence[StrPath]

_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
_ARCHIVE_SUFFIXES = (".zip", ".rar", ".7z", ".gz", ".tgz")


def find_videos(
    inputs: Inputs,
    *,
    split: Split = "all",
    fraction: float = 1.0,
    seed: int = 0,
    labels: bool = True,
) -> Dataset:
    """List the videos in files, folders, CSV lists and public benchmarks, without opening any.

    `split` applies to the inputs that have splits. `fraction` keeps groups whole and sources in
    proportion. `labels=False`, for callers that only score, reads every folder as a plain one
    and so never refuses a folder for unclear labels.
    """
    if not 0 < fraction <= 1:
        raise CfiError(f"The fraction is {fraction}. Give a number above 0 and at most 1.")
    listings = _read_all(inputs, split, labels)
    entries = name_entries(distinct(draft for listing in listings for draft in listing.drafts))
    protocol = _protocol(listings)
    return Dataset(
        pick_fraction(entries, fraction, seed),
        _layout(listings),
        all(listing.labelled for listing in listings),
        protocol and replace(protocol, split=split),
    )


def borrow_reals(dataset: Dataset, inputs: Inputs, *, split: Split = "test") -> Dataset:
    """`dataset` with the real videos of `inputs` added. A plain folder counts as all real."""
    listings = _read_all(inputs, split, labels=True)
    drafts = distinct(draft for listing in listings for draft in listing.drafts)
    if not (reals := [draft for draft in drafts if draft.label == 0]):
        raise CfiError(
            f"There are no real videos to borrow in {', '.join(map(str, _paths(inputs)))}. "
            "Give a folder or a benchmark that has some."
        )
    present = {os.path.realpath(entry.path) for entry in dataset.entries}
    new = [draft for draft in reals if os.path.realpath(draft.path) not in present]
    return replace(
        dataset,
        entries=name_entries(new, beside=dataset.entries),
        layout=f"{dataset.layout} + real videos borrowed from {_layout(listings)}",
    )


def _paths(inputs: Inputs) -> list[Path]:
    paths = as_paths(inputs)
    if len(paths) == 1 and paths[0].is_file():  # among many, it is one more unreadable video
        if paths[0].suffix.lower() in _WORKBOOK_SUFFIXES:
            raise CfiError(f'{paths[0]} is a workbook. Save it as "CSV UTF-8" and give that file.')
        if paths[0].suffix.lower() in _ARCHIVE_SUFFIXES:
            raise CfiError(f"{paths[0]} is an archive. Unpack it and give the folder.")
    return paths


def _read_all(inputs: Inputs, split: Split, labels: bool) -> list[Listing]:
    if split not in get_args(Split):
        raise unknown("split", split, get_args(Split))
    listings = [
        replace(listing, drafts=pick_split(listing, split, path))
        for path in _paths(inputs)
        for listing in _read(path, split, labels)
    ]
    label_files([listing.drafts[0] for listing in listings if listing.layout == FILES])
    return listings


def _read(path: Path, split: Split, labels: bool) -> list[Listing]:
    if not path.exists():
        raise CfiError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        listings = _read_folder(path, split, labels)
    elif path.name.lower() in ("pair1_labels.txt", "pair2_labels.txt"):
        listings = _read(path.with_name(path.name.partition("_")[0]), split, labels)
    elif path.suffix.lower() in TABLE_SUFFIXES:
        listings = [read_list(path)]
    elif path.name.endswith(METADATA_SUFFIX):
        listings = read_metadata([path])
    else:
        listings = [read_file(path)]
    if not any(listing.drafts for listing in listings):
        raise CfiError(
            f"There are no videos in {path}. Give video files, folders of numbered frames or a "
            "list of them, and unpack any archives first."
        )
    return listings


def _read_folder(path: Path, split: Split, labels: bool) -> list[Listing]:
    if not (folders := walk(path)):
        if holds_frames(path):
            return [read_file(path)]
        return read_metadata(metadata_files(path))
    if not labels:
        return [read_plain(path, folders)]
    return [read_benchmark(path, folders, split) or read_tree(path, folders)]


def _layout(listings: Sequence[Listing]) -> str:
    return " + ".join(sorted({listing.layout for listing in listings}))


def _protocol(listings: Sequence[Listing]) -> Protocol | None:
    """That of the benchmark from which all generated videos come. Reals may be borrowed."""
    generated = [listing for listing in listings if any(d.label for d in listing.drafts)]
    protocols = {listing.protocol for listing in generated or listings}
    return protocols.pop() if len(protocols) == 1 else None
