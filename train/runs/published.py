"""The detectors that others have released. Reading this table imports no torch."""

from dataclasses import dataclass

REPO = "mannicui0/Rethinking-the-readout"


@dataclass(frozen=True, kw_only=True)
class Published:
    """A V-PVP head for frozen VideoMAE. The sources have the names that `find_videos` gives."""

    file: str
    benchmark: str
    mean_auc: float  # as published
    real_sources: tuple[str, ...]
    generators: tuple[str, ...]


PUBLISHED = {
    "vpvp-aigvdbench": Published(
        file="checkpoints/pvp_heads/videomae_k400_vpvp.pt",
        benchmark="AIGVDBench",
        mean_auc=0.9528,
        real_sources=("openvid-hd",),
        # Its authors name Open-Sora alone in one place and all of these in another.
        generators=("T2V/Open-Sora", "T2V/Cogvideox1.5", "T2V/EasyAnimate"),
    ),
    "vpvp-genvidbench": Published(
        file="checkpoints/pvp_heads/genvidbench_videomae_auc0.9375.pt",
        benchmark="GenVidBench-143k",
        mean_auc=0.9375,
        real_sources=("vript",),
        generators=("modelscope", "pika", "text2video-zero", "videocrafter2"),
    ),
}
