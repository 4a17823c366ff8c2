"""AIGVDBench: `Real/`, `OpenSource/<task>/<generator>/` and `ClosedSource/<generator>/`."""

from pathlib import Path

from cfi.shards.datasets.benchmarks.base import (
    SPLITS,
    Benchmark,
    find_above,
    pattern,
    placed,
    read_captions,
    video_id,
)
from cfi.shards.datasets.folders import split_of
from cfi.shards.datasets.records import Draft, Protocol
from cfi.shards.datasets.walk import Folder

_GENERATED = pattern(r"/(?:opensource/(?P<open>[tiv]2v/[^/]+)|(?P<closed>closedsource/[^/]+))(?=/)")
_REAL = pattern(r"/real(?:/(?:train|val|test))?(?:/real)?(?:/videos)?(?=/$)")


class AIGVDBench(Benchmark):
    protocol = Protocol(
        "AIGVDBench",
        "all",
        ("mean_auc", "auc"),
        "Train on the real videos and T2V/Open-Sora, then take one AUC per generator against all "
        "real test videos and their mean over the 20 open generators, Open-Sora included.",
    )
    split_advice = "Download Split/{train,val,test}.jsonl and put Split/ beside AIGVDBench/"

    def marks(self, folder: Folder) -> bool:
        if _GENERATED.search(folder.address):
            return True
        if (match := _REAL.search(folder.address)) is None:
            return False
        base = Path(folder.address[: match.start() + 1])
        return base.name.lower() == "aigvdbench" or any(
            (base / name).is_dir() for name in ("OpenSource/T2V", "Split")
        )

    def place(self, folder: Folder) -> list[Draft] | None:
        if match := _GENERATED.search(folder.address):
            if match["closed"]:
                return [placed(draft, 1, match["closed"], "test") for draft in folder.drafts]
            label, source = 1, match["open"]
        elif match := _REAL.search(folder.address):
            label, source = 0, "openvid-hd"
        else:
            return None
        ids = self.lists(_read_splits, folder.address[: match.start() + 1])
        folder_split = split_of(folder.address[match.start() :].split("/"))
        drafts = []
        for draft in folder.drafts:
            key = video_id(draft.path.name)
            if ids and key not in ids and not folder_split:
                self.unlisted += 1
                continue
            split, caption = ids.get(key, (folder_split, ""))
            drafts.append(placed(draft, label, source, split, key, caption))
        return drafts


def _read_splits(base: str) -> dict[str, tuple[str | None, str]]:
    """The split and the prompt of each video id."""
    ids: dict[str, tuple[str | None, str]] = {}
    for split in SPLITS:
        if file := find_above(Path(base), f"Split/{split}.jsonl", levels=1):
            captions = read_captions(file, key="Video_id", caption="Video_Prompts")
            ids |= {key: (split, caption) for key, caption in captions.items()}
    return ids
