"""NPR (Tan et al., 2024), in the form of G2VD's comparison: per frame and from scratch."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from cfi.models.backbones.base import Backbone, Taps, mean_over_frames
from cfi.models.backbones.inputs import ANY_FRAMES, Rule, Rules
from cfi.models.backbones.source import Config, Source


class Npr(Backbone):
    """Half of a ResNet-50, on each pixel's difference from the corner of its 2×2 cell."""

    needs_pooled = True

    @classmethod
    def read_config(cls, source: Source) -> Config:
        return {}

    @classmethod
    def rules(cls, config: Config) -> Rules:
        return Rules(ANY_FRAMES, Rule(224, multiple_of=2))

    def build(self, source: Source, config: Config) -> None:
        self.dim = self.pooled_dim = 512
        self.conv1 = nn.Conv2d(3, 64, 3, stride=2, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = _stage(64, 64, blocks=3, stride=1)
        self.layer2 = _stage(256, 128, blocks=4, stride=2)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def features(self, pixels: Tensor, layers: Sequence[int], neurons: Sequence[int]) -> Taps:
        frames = pixels.flatten(0, 1)
        residual = frames - F.interpolate(frames[..., ::2, ::2], scale_factor=2.0)
        hidden = F.max_pool2d(self.bn1(self.conv1(residual * (2 / 3))).relu(), 3, 2, padding=1)
        pooled = self.layer2(self.layer1(hidden)).mean((2, 3), dtype=pixels.dtype)
        return Taps(None, mean_over_frames(pooled, len(pixels)), ())


def _stage(inputs: int, width: int, *, blocks: int, stride: int) -> nn.Sequential:
    from torchvision.models.resnet import Bottleneck

    outputs = width * Bottleneck.expansion
    skip = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
    rest = (Bottleneck(outputs, width) for _ in range(blocks - 1))
    return nn.Sequential(Bottleneck(inputs, width, stride, skip), *rest)
