"""GenVideo: `GenVideo-Val/{Real,Fake/<generator>}` to test on, and one folder a training source."""

from cfi.shards.datasets.benchmarks.base import Benchmark, by_spelling, pattern, placed, squash
from cfi.shards.datasets.records import Draft, Protocol
from cfi.shards.datasets.walk import Folder

_TEST = by_spelling(
    *("msr-vtt", "gen2", "hotshot", "lavie", "modelscope", "moonvalley", "morphstudio"),
    *("show1", "sora", "wildscrape"),
    crafter="videocrafter1",
)
_TRAINING = by_spelling(
    *("zeroscope", "i2vgen-xl", "svd", "videocrafter", "pika", "dynamicrafter", "sd", "seine"),
    *("latte", "opensora"),
    k400="kinetics-400",
    youku="youku-mplug",
)
_REAL = ("msr-vtt", "kinetics-400", "youku-mplug")
_VAL = pattern(r"/genvideo[-_](?:val|2271k)/(?:real|fake/(?P<generator>[^/]+))/")
_SOURCE = pattern(r"/gen-?video(?P<copy>-2271k)?(?:-100k)?(?=/(?:train[-_])?(?P<source>[^/]+)/)")


class GenVideo(Benchmark):
    protocol = Protocol(
        "GenVideo",
        "all",
        ("recall", "f1", "ap", "accuracy", "auc"),
        "Test on GenVideo-Val: recall, F1 and AP of each generator against all real videos at a "
        "threshold of 0.5, and pooled accuracy, AUC and AP.",
    )

    def marks(self, folder: Folder) -> bool:
        return _source(folder) is not None

    def place(self, folder: Folder) -> list[Draft] | None:
        if (found := _source(folder)) is None:
            return None
        source, split = found
        return [placed(draft, int(source not in _REAL), source, split) for draft in folder.drafts]


def _source(folder: Folder) -> tuple[str, str] | None:
    """The source and its split."""
    if match := _VAL.search(folder.address):
        name = match["generator"] or "msr-vtt"
        return _TEST.get(squash(name), name), "test"
    for match in _SOURCE.finditer(folder.address):
        name = squash(match["source"])
        if name in _TEST and match["copy"]:
            return _TEST[name], "test"
        if name in _TRAINING:
            return _TRAINING[name], "train"
    return None
