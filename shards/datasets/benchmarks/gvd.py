"""GVD: frames in `<split>/<set>/{0_real,1_fake}/video_00000/`, or test videos by generator."""

import re
from pathlib import Path

from cfi.shards.datasets.benchmarks.base import Benchmark, by_spelling, pattern, placed, squash
from cfi.shards.datasets.records import Draft, Protocol
from cfi.shards.datasets.walk import Folder

_GENERATORS = by_spelling(
    *("emu", "hotshot", "sora", "videopoet", "moonvalley", "neverends", "pika"),
    *(f"{name}-{task}" for name in ("moonvalley", "neverends", "pika") for task in ("t2v", "i2v")),
    videocrafter="videocrafter1",
)
_FRAMES = pattern(
    r"/(?P<split>train|val|test)/(?P<original>original/)?(?P<set>[^/]+)/(?P<label>0_real|1_fake)/$"
)
_VIDEOS = pattern(r"/gvd(?:-11k)?(?=/(?:test/)?(?:(?P<task>[ti]2v)/)?(?P<generator>[^/]+)/$)")
_FLOW = pattern(r"optical|(?<![a-z])(?<!pyramid[-_])flow(?![a-z])")


class GVD(Benchmark):
    protocol = Protocol(
        "GVD",
        "all",
        ("accuracy", "ap", "auc"),
        "Accuracy at a threshold of 0.5, AP and AUC for each generator; without real videos, as "
        "in G2VD's lists, accuracy is recall and AP and AUC are undefined.",
    )

    def marks(self, folder: Folder) -> bool:
        if _FRAMES.search(folder.address):
            return re.fullmatch(r"video_\d{5}", folder.drafts[0].path.name) is not None
        return _generator(folder) is not None

    def place(self, folder: Folder) -> list[Draft] | None:
        if match := _FRAMES.search(folder.address):
            if _is_flow(folder, match):
                return []
            label, split = int(match["label"][0]), match["split"].lower()
            source = _GENERATORS.get(squash(match["set"]), match["set"]) if label else "real"
            return [placed(draft, label, source, split) for draft in folder.drafts]
        if generator := _generator(folder):
            return [placed(draft, 1, generator, "test") for draft in folder.drafts]
        return None


def _generator(folder: Folder) -> str | None:
    if (match := _VIDEOS.search(folder.address)) is None:
        return None
    name = squash(match["generator"])
    return _GENERATORS.get(name + (match["task"] or "").lower()) or _GENERATORS.get(name)


def _is_flow(folder: Folder, match: re.Match[str]) -> bool:
    """Optical-flow images sit in a tree named so, or beside an `original/` with the same set."""
    if any(map(_FLOW.search, (*folder.parts, match["set"]))):
        return True
    original = Path(folder.address[: match.end("split")], "original", match["set"])
    return not match["original"] and original.is_dir()
