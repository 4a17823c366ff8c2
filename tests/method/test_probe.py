import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model

from cfi.models import Detector
from cfi.models.adaptation import adapt
from cfi.models.backbones import load_backbone
from cfi.models.probe import Probe, Ridge, Targets
from cfi.models.readouts import neuron_statistics


@given(st.integers(4, 30), st.integers(2, 60), st.integers(0, 99))
def test_the_probe_is_weighted_ridge_regression(count, size, seed):
    torch.manual_seed(seed)
    rows = 3 + torch.randn(count, size) * torch.rand(size).add(0.1)
    targets = Targets(torch.arange(count) % 2 == 0, torch.rand(count).add(0.2) * (rows[:, 0] > 2.8))
    targets.weights[:2] = 1
    ridge = Ridge(probe := Probe(size), rows, penalty=0.1)
    ridge.fit([targets])

    spread = rows.std(0, correction=0)
    plain = (rows - rows.mean(0)) / (spread + 0.01 * spread.mean()) / size**0.5
    plain = np.c_[plain, np.ones(count)]
    model = linear_model.Ridge(0.1, fit_intercept=False)
    model.fit(plain, np.where(targets.generated, 4, -4), targets.weights.numpy())
    assert probe(rows).tolist() == pytest.approx(model.predict(plain), abs=0.03)
    torch.testing.assert_close(ridge.logits([targets]), probe(rows), atol=1e-3, rtol=0)


def test_two_tasks_give_the_mean_of_their_probes_and_copies_do_not_break_it():
    rows = torch.randn(4, 50, generator=torch.Generator().manual_seed(0)).repeat(50, 1)
    ridge, weights = Ridge(Probe(20, 30), rows, penalty=1e-6), torch.ones(200)
    tasks = [Targets(torch.arange(200) % 4 < n, weights) for n in (1, 2)]
    assert ridge.logits(tasks)[:4].tolist() == pytest.approx([4, 0, -4, -4], abs=0.05)


def test_restlessness_ignores_how_much_moves_and_names_the_neuron_that_changes():
    torch.manual_seed(0)
    still, change = torch.randn(1, 1, 400, 6), torch.randn(1, 5, 400, 6)
    change[..., 2] *= 3
    slow, fast = (neuron_statistics([still + size * change])[0] for size in (0.02, 0.06))
    torch.testing.assert_close(slow, fast, atol=0.03, rtol=0)
    assert slow[6 + 2] - slow[6] == pytest.approx(np.log(3), abs=0.15)
    assert neuron_statistics([still.expand(1, 5, 400, 6)])[0, 6:].abs().max() < 1e-3


@pytest.fixture
def detector(tiny):
    backbone = load_backbone("dinov2-small", frames=4, size=32)
    adapt(backbone, "lora")
    detector = Detector(backbone, readout="vpvp-neurons", head="dual", vote=0.5).eval()
    detector.classifier.probe.weight.normal_()
    return detector


def test_the_head_moves_the_logit_by_at_most_its_vote(detector):
    detector.classifier.head.causal.fc.bias.data.fill_(1000)
    output = detector(torch.rand(2, 4, 3, 32, 32))
    assert (output.logit - output.parts[0]).tolist() == pytest.approx([0.5, 0.5], abs=1e-4)


@pytest.mark.parametrize("make", [torch.rand, torch.zeros])
def test_the_probe_gives_lora_a_finite_gradient(detector, make):
    detector.chunk = 1
    detector(make(2, 4, 3, 32, 32)).parts[0].sum().backward()
    gradients = [p.grad for name, p in detector.named_parameters() if "lora_B" in name]
    assert all(g.isfinite().all() for g in gradients) and any(g.any() for g in gradients)
