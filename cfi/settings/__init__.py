"""The typed settings. Their defaults are the `default` preset; docs/settings.md explains each."""

from dataclasses import field
from typing import Literal

from cfi.base.parallel import decoding_workers
from cfi.settings.clips import ClipSettings, DataSettings, ShardSettings
from cfi.settings.cluster import SlurmSettings
from cfi.settings.evaluation import EvaluateSettings
from cfi.settings.intervention import FaithfulSettings, FusionSettings, VaeSettings
from cfi.settings.section import Natural, section
from cfi.settings.training import (
    AugmentSettings,
    GridSettings,
    LoraSettings,
    LossSettings,
    ProbeSettings,
    ScoreSettings,
    TrainSettings,
)

__all__ = [
    "Adaptation",
    "AugmentSettings",
    "FusionSettings",
    "Head",
    "LossSettings",
    "Readout",
    "Settings",
    "TrainSettings",
]

Adaptation = Literal["frozen", "lora", "full"]
Readout = Literal["vpvp-neurons", "vpvp-layers", "vpvp", "mean", "pooled"]
Head = Literal["single", "dual"]
Precision = Literal["auto", "bfloat16", "float32"]


@section
class Settings:
    seed: Natural = 0
    device: str = "auto"
    precision: Precision = "auto"
    workers: Natural | None = None

    backbone: str = "dinov2-base"
    adaptation: Adaptation = "lora"
    readout: Readout = "vpvp-neurons"
    head: Head = "dual"

    data: DataSettings = field(default_factory=DataSettings)
    clip: ClipSettings = field(default_factory=ClipSettings)
    vae: VaeSettings = field(default_factory=VaeSettings)
    fusion: FusionSettings = field(default_factory=FusionSettings)
    faithful: FaithfulSettings = field(default_factory=FaithfulSettings)
    shards: ShardSettings = field(default_factory=ShardSettings)
    lora: LoraSettings = field(default_factory=LoraSettings)
    probe: ProbeSettings = field(default_factory=ProbeSettings)
    loss: LossSettings = field(default_factory=LossSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    score: ScoreSettings = field(default_factory=ScoreSettings)
    evaluate: EvaluateSettings = field(default_factory=EvaluateSettings)
    grid: GridSettings = field(default_factory=GridSettings)
    slurm: SlurmSettings = field(default_factory=SlurmSettings)

    def workers_on(self, device_type: str) -> int:
        """For `generate` and `train`, where a CPU's cores are all taken by the model."""
        return (self.workers or 0) if device_type == "cpu" else decoding_workers(self.workers)
