import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import gelu, softplus

from cfi import load_settings
from cfi.models import VPVP, Detector, DualHead, hsic
from cfi.models.adaptation import adapt
from cfi.models.backbones import load_backbone
from cfi.models.heads import Output, SingleHead
from cfi.models.readouts import LayerStream
from cfi.train.fitting.losses import detection_loss, hsic_weight
from support.backbones import fill

G2VD = load_settings("g2vd").loss


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_vpvp_has_the_published_size():
    modules = (VPVP(768), SingleHead(256))
    assert sum(p.numel() for module in modules for p in module.parameters()) == 492_674


def test_vpvp_matches_its_definition():
    readout, z = VPVP(12), torch.randn(2, 5, 7, 12)
    steps = []
    for t in range(4):
        v = z[:, t + 1] - z[:, t]
        alpha = readout.agg.mlp(torch.cat([z[:, t], v.norm(dim=-1, keepdim=True)], -1)).softmax(1)
        torch.testing.assert_close(readout.gate(z)[:, t], alpha[..., 0])
        streams = [readout.proj_z((alpha * z[:, t]).sum(1)), readout.proj_r(v.abs().mean(1))]
        steps.append(torch.cat(streams, -1))
    torch.testing.assert_close(
        readout(z), gelu(readout.conv(gelu(torch.stack(steps, -1)))).mean(-1)
    )


def test_the_dual_head_has_the_published_widths():
    widths = [m.out_features for m in DualHead(512).causal.modules() if hasattr(m, "out_features")]
    assert widths == [256, 256, 256, 512, 1]


def plain_hsic(x, y):
    n = len(x)

    def kernel(rows):
        d = (rows[:, None] - rows).square().sum(-1)
        off = ~torch.eye(n, dtype=torch.bool)
        return torch.exp(-d / (2 * d[off].median().detach())) * off

    k, m = kernel(x), kernel(y)
    total = (k @ m).trace() + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 * (k @ m).sum() / (n - 2)
    return (total / (n * (n - 3))).clamp(min=0)


@given(st.integers(4, 20), st.integers(0, 99))
def test_hsic_and_its_gradient_match_the_estimator(n, seed):
    torch.manual_seed(seed)
    x = torch.randn(n, 5, dtype=torch.float64, requires_grad=True)
    y = x.detach()[:, :3] + 0.5 * torch.randn(n, 3)
    ours, theirs = hsic(x, y), plain_hsic(x, y)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, x), torch.autograd.grad(theirs, x))


@pytest.mark.parametrize("x", [torch.randn(3, 4), torch.ones(8, 4)], ids=["few", "identical"])
def test_hsic_is_zero_with_a_finite_gradient_where_there_is_nothing_to_measure(x):
    value = hsic(x.requires_grad_(), torch.randn(len(x), 4))
    assert value.item() == pytest.approx(0, abs=1e-6)
    assert torch.autograd.grad(value, x)[0].isfinite().all()


def test_hsic_ignores_autocast():
    x = torch.randn(8, 16) + 100
    with torch.autocast("cpu", torch.bfloat16):
        inside = hsic(x, x)
    assert inside == hsic(x, x) > 0


def test_the_loss_labels_and_weighs_each_role():
    a, b, features = torch.randn(4), torch.randn(4), torch.randn(4, 6)
    roles = ["real", "generated", "counterfactual", "real"]
    causal = (softplus(a[0]) + softplus(-a[1]) + 0.5 * softplus(-a[2]) + softplus(a[3])) / 3.5
    noncausal = (softplus(b[0]) + softplus(-b[1]) + softplus(b[2]) + softplus(b[3])) / 4
    single = detection_loss(Output(a, features), roles, G2VD, epoch=9)
    dual = detection_loss(Output(a, features, b, features), roles, G2VD, epoch=9)
    torch.testing.assert_close(single, causal)
    torch.testing.assert_close(dual, causal + noncausal + 450 * hsic(features, features))


def test_the_hsic_weight_rises_over_five_epochs():
    weights = [hsic_weight(G2VD, epoch) for epoch in range(7)]
    assert weights == pytest.approx([50, 130, 210, 290, 370, 450, 450])
    assert hsic_weight(replace(G2VD, hsic=0), 0) == 0


@pytest.fixture
def detector(tiny):
    backbone = load_backbone("dinov2-small", frames=4, size=32)
    adapt(backbone, "lora")
    return Detector(backbone, readout="vpvp-layers", head="single").eval()


def test_the_layer_stream_starts_as_the_published_readout(detector):
    encoded = detector.encode(torch.rand(2, 4, 3, 32, 32))
    assert torch.equal(detector(encoded).causal, 0.1 * detector.classifier.vpvp(encoded.tokens))


def test_chunks_give_the_gradient_of_the_whole_batch(detector):
    clips, trained = (
        torch.rand(3, 4, 3, 32, 32),
        [p for p in detector.parameters() if p.requires_grad],
    )
    whole = torch.autograd.grad(detector(clips).logit.sum(), trained)
    detector.chunk = 1
    torch.testing.assert_close(torch.autograd.grad(detector(clips).logit.sum(), trained), whole)


def test_a_frozen_clip_gives_finite_gradients(detector):
    detector(torch.zeros(2, 4, 3, 32, 32)).logit.sum().backward()
    assert all(math.isfinite(p.grad.sum()) for p in detector.parameters() if p.requires_grad)


def test_the_layer_stream_standardises_from_its_first_batch_on():
    stream, statistics = LayerStream(6), 5 + 0.01 * torch.randn(64, 6)
    stream(statistics)
    assert stream.eval().norm(statistics).std(dim=0).tolist() == pytest.approx([1] * 6, abs=0.01)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_vpvp_gives_the_values_of_its_authors_head():
    readout, fc = fill(VPVP(768)), fill(SingleHead(256))
    logits = fc(readout(noise(3, 8, 196, 768))).logit
    assert logits.tolist() == pytest.approx([0.0320679, 0.0323756, 0.0203965], abs=1e-5)


def test_the_dual_head_and_hsic_give_the_values_of_g2vds_code():
    features = noise(12, 512)
    output = fill(DualHead(512))(features[:2])
    assert output.logit.tolist() == pytest.approx([0.372787, 0.045931], abs=1e-4)
    assert output.noncausal_logit.tolist() == pytest.approx([1.015668, 1.416217], abs=1e-4)
    assert hsic(features, features[:, :100]).item() == pytest.approx(2.696e-4, abs=2e-6)
