"""GenVidBench-143k: `Pair1/<source>/` to train on and `Pair2/<source>/` to test on."""

import re
from pathlib import Path

from cfi.shards.datasets.benchmarks.base import (
    Benchmark,
    by_spelling,
    pattern,
    placed,
    squash,
    video_id,
)
from cfi.shards.datasets.records import Draft, Protocol
from cfi.shards.datasets.walk import Folder
from cfi.shards.tables import read_text

TRAINING = by_spelling(
    "vript", "pika", ms="modelscope", t2vz="text2video-zero", vc2="videocrafter2"
)
_SOURCES = {**TRAINING, **by_spelling("hd-vg-130m", "cogvideo", "mora", "musev", "svd")}
_REAL = ("vript", "hd-vg-130m")
_FOLDER = pattern(r"/(?P<pair>pair[12]|genvidbench[^/]*)(?=/(?P<source>[^/]+)/)")
# Pair2's ordinal ties a real clip to its four fakes, Pair1's prompt id ties four fakes.
_PAIR_KEY = re.compile(r"(\d{5})___|(?:ms|pika|t2vz|vc2)-(.+)")


class GenVidBench(Benchmark):
    protocol = Protocol(
        "GenVidBench",
        "all",
        ("accuracy", "auc", "ap", "f1", "mean_auc"),
        "Train on Pair1 and test on Pair2, which is 80% generated; the authors report accuracy, "
        "G2VD adds AUC, AP and F1, and V-PVP reports the mean AUC.",
    )

    def marks(self, folder: Folder) -> bool:
        return _match(folder) is not None

    def place(self, folder: Folder) -> list[Draft] | None:
        if (match := _match(folder)) is None:
            return None
        source = _SOURCES[squash(match["source"])]
        split = "train" if source in TRAINING.values() else "test"
        listed = self.lists(_read_labels, f"{folder.address[: match.end()]}_labels.txt").get(source)
        drafts = []
        for draft in folder.drafts:
            name = video_id(draft.path.name)
            if listed and name not in listed:
                self.unlisted += 1
                continue
            key = _PAIR_KEY.match(name)
            group = (key[1] or key[2]) if key else None
            drafts.append(placed(draft, int(source not in _REAL), source, split, group))
        return drafts


def _match(folder: Folder) -> re.Match[str] | None:
    matches = _FOLDER.finditer(folder.address)
    return next((match for match in matches if squash(match["source"]) in _SOURCES), None)


def _read_labels(file: str) -> dict[str, set[str]]:
    """The video ids of each source. A row is a path, which may hold spaces, a space and a label."""
    by_folder: dict[str, set[str]] = {}
    if Path(file).is_file():
        for line in read_text(Path(file)).split("\n"):
            parts = line.strip().rpartition(" ")[0].split("/")
            if len(parts) > 2:
                by_folder.setdefault(parts[1], set()).add(video_id(parts[-1]))
    return {_SOURCES.get(squash(name), name): ids for name, ids in by_folder.items()}
