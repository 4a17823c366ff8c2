"""Going on from the blocks that never train gives what a whole pass gives."""

import pytest
import torch

from cfi.models import detector as detector_module
from cfi.models.adaptation import adapt
from cfi.models.detector import Detector
from support.backbones import FRAMES, ONE_OF_EACH, random_clips


def gradient(detector, encoded):
    detector.zero_grad()
    sum(part.square().sum() for part in encoded if part is not None).backward()
    return [weight.grad for weight in detector.backbone.parameters() if weight.requires_grad]


@pytest.mark.parametrize("mode", ["lora", "full"])
@pytest.mark.parametrize("name", [name for name in ONE_OF_EACH if name != "npr"])
def test_a_stem_parts_and_chunks_change_nothing(tiny, name, mode, monkeypatch):
    backbone, clips = tiny(name), random_clips(FRAMES, batch=3)
    adapt(backbone, mode, blocks=1)
    readout = "pooled" if backbone.needs_pooled else "vpvp-neurons"
    detector = Detector(backbone, readout=readout, head="single").eval()
    assert detector.stem_depth == min([backbone.depth, *backbone.pooling_layers]) - 1
    whole = detector.encode(clips)
    expected = whole, gradient(detector, whole)

    def check(encoded):
        found = encoded, gradient(detector, encoded)
        torch.testing.assert_close(found, expected, rtol=2e-3, atol=2e-3)

    monkeypatch.setattr(detector_module, "_CPU_TOKENS", 1)
    check(detector.encode(clips, detector.begin(clips) if detector.stem_depth else None))
    detector.chunk = 2
    check(detector.encode(clips))


def test_a_backbone_that_trains_whole_has_no_stem(tiny):
    adapt(backbone := tiny("dinov2-small"), "full")
    assert Detector(backbone, readout="vpvp", head="single").stem_depth == 0
