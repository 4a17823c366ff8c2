import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

from cfi.train.evaluation.analyses import Observation, analyse, cohens_d, velocity_of


@given(st.integers(0, 999), st.integers(2, 12), st.integers(2, 12))
def test_velocity_follows_its_definition(seed, patches, channels):
    tokens = torch.randn(2, patches, channels, generator=torch.Generator().manual_seed(seed))
    step = (tokens[1] - tokens[0]).double().numpy()
    found = velocity_of(tokens)
    assert found.log_condition == pytest.approx(np.log10(np.linalg.cond(step)), abs=1e-4)
    assert found.energy_before == pytest.approx((step**2).mean(axis=0), abs=1e-5)
    assert found.energy_after == pytest.approx(step.mean(axis=0) ** 2, abs=1e-5)


def test_repeated_frames_have_no_say_in_the_condition_number():
    tokens = torch.randn(2, 6, 8, generator=torch.Generator().manual_seed(0))
    assert velocity_of(tokens[[0, 0, 0, 1, 1]]).log_condition == velocity_of(tokens).log_condition
    assert velocity_of(tokens[[0, 0, 0]]) is None
    assert velocity_of(tokens[:1]) is None


def test_cohens_d_is_students_t_rescaled():
    random = np.random.default_rng(0)
    first, second = random.normal(1, 2, (30, 4)), random.normal(0, 1, (50, 4))
    expected = ttest_ind(first, second).statistic * np.sqrt(1 / 30 + 1 / 50)
    assert cohens_d(first, second) == pytest.approx(expected)
    assert cohens_d(np.ones(3), np.ones(3)) == 0


def test_analyses_find_the_label_the_source_and_motion_that_pooling_hides():
    random, generated = np.random.default_rng(0), np.arange(60) >= 30
    causal = random.normal(size=(60, 5)) + 4 * generated[:, None]
    noncausal = random.normal(size=(60, 5)) + 4 * (np.arange(60) % 2)[:, None]
    tokens = torch.from_numpy(random.normal(size=(60, 3, 8, 6)))
    tokens[30:] += 2 * torch.tensor([1.0, -1] * 4)[:, None] * torch.arange(3)[:, None, None]
    observations = [
        Observation(
            generated[i],
            "ab"[i % 2],
            {"causal": causal[i], "non-causal": noncausal[i]},
            velocity_of(tokens[i]),
        )
        for i in range(60)
    ]
    found, points = analyse(observations, seed=0)
    first, second = found.features.values()
    assert first.silhouette == pytest.approx(silhouette_score(scale(causal), generated))
    assert abs(second.silhouette) < 0.05
    assert first.real_source_auc < 0.75 < 0.95 < second.real_source_auc
    assert silhouette_score(points.maps["causal"], generated) > 0.5
    assert found.velocity.condition_number > 1
    assert found.velocity.energy_before_pooling > 2 > 0.5 > found.velocity.energy_after_pooling
