"""GVF: frames in `<generator>/<split>/{0_real,1_fake}/<id>/`, or videos by generator."""

import re
from pathlib import Path

from cfi.shards.datasets.benchmarks.base import (
    SPLITS,
    Benchmark,
    by_spelling,
    find_above,
    pattern,
    placed,
    read_captions,
    squash,
    video_id,
)
from cfi.shards.datasets.records import Draft, Protocol
from cfi.shards.datasets.walk import Folder
from cfi.shards.tables import read_text

_SOURCES = by_spelling(
    *("real", "msr-vtt", "msvd", "show1", "text2video-zero", "zeroscope", "gen2", "pika"),
    *("kling", "sora", "veo"),
    modelscopet2v="modelscope",
)
_REAL = ("real", "msr-vtt", "msvd")
_FRAMES = [
    pattern(rf"/{order}/(?P<label>0_real|1_fake)/$")
    for order in (
        r"(?P<source>[^/]+)/(?P<split>train|val|test)",
        r"(?P<split>train|val|test)/(?P<source>[^/]+)",
    )
]
_VIDEOS = pattern(r"/(?:gvf(?P<copy>-2\.8k)?|decof[^/]*)(?:/data)?/(?P<source>[^/]+)(?:/\2)?/$")
_ID = re.compile(r"(?P<msr_vtt>video[7-9]\d{3})|[\w-]{11}_\d+_\d+")


class GVF(Benchmark):
    protocol = Protocol(
        "GVF",
        "all",
        ("accuracy", "ap", "auc"),
        "Train on one generator and test on each: accuracy, AP and AUC; G2VD instead tests on "
        "all videos, whatever their split.",
    )

    def marks(self, folder: Folder) -> bool:
        if _match_frames(folder):
            return any(_ID.fullmatch(video_id(draft.path.name)) for draft in folder.drafts)
        return _match_videos(folder) is not None

    def place(self, folder: Folder) -> list[Draft] | None:
        if (match := _match_frames(folder) or _match_videos(folder)) is None:
            return None
        parts = match.groupdict()
        generator = _SOURCES.get(squash(parts["source"]), parts["source"])
        label = int(parts["label"][0]) if "label" in parts else int(generator not in _REAL)
        ids = self.lists(_read_lists, folder.address[: match.start("source")])
        drafts = []
        for draft in folder.drafts:
            key = video_id(draft.path.name)
            known = _ID.fullmatch(key)
            listed, caption = ids.get(key, ("test", ""))
            split = "test" if parts.get("copy") else parts.get("split", listed)
            group = key if known else None
            video = placed(draft, label, generator, split.lower(), group, caption)
            if label == 0 and known:
                video.source = "msr-vtt" if known["msr_vtt"] else "msvd"
                video.target = f"GVF:{key}"  # each generator's folder has a copy of the reals
            elif label == 0 and generator not in _REAL:
                video.source = "real"
            drafts.append(video)
        return drafts


def _match_frames(folder: Folder) -> re.Match[str] | None:
    return next(filter(None, (order.search(folder.address) for order in _FRAMES)), None)


def _match_videos(folder: Folder) -> re.Match[str] | None:
    match = _VIDEOS.search(folder.address)
    return match if match and squash(match["source"]) in _SOURCES else None


def _read_lists(base: str) -> dict[str, tuple[str, str]]:
    """The split and the prompt of each video id, from the authors' `datas/` folder."""
    prompts = find_above(Path(base), "datas/prompts/data.json", levels=2)
    captions = read_captions(prompts, key="video_id", caption="prompt") if prompts else {}
    ids: dict[str, tuple[str, str]] = {}
    for split in SPLITS:  # despite their suffix, these files hold one bare id a line
        if file := find_above(Path(base), f"datas/split/{split}.json", levels=2):
            ids |= {key: (split, captions.get(key, "")) for key in read_text(file).split()}
    return ids
