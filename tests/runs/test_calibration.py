import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfi import CfiError
from cfi.train.runs.calibration import Calibration, Curve, reals_needed


def fit(reals, rate=None):
    return Calibration.fit(list(reals), [], rate=rate, origin="validation")


@given(st.integers(19, 120), st.sampled_from([0.05, 0.1, 0.3, 0.99]))
def test_leaving_each_real_out_flags_as_many_as_the_rate_allows(n, rate):
    scores = np.arange(n + 1.0)
    flagged = sum(
        s > fit(np.delete(scores, i), rate).threshold_logit(rate) for i, s in enumerate(scores)
    )
    assert flagged == int(rate * (n + 1) + 1e-9)


def test_rates_need_enough_reals():
    assert [reals_needed(rate) for rate in (0.05, 0.01, 0.001)] == [19, 99, 999]
    with pytest.raises(CfiError, match=r"19 real videos, and there are 18\. Ask for 0\.0527"):
        fit(range(18), 0.05)
    with pytest.raises(CfiError, match=r"For 1%, give 0\.01"):
        fit(range(18), 5)


@given(st.integers(1, 40))
def test_the_default_is_five_percent_or_the_lowest_that_holds(n):
    calibration = fit(range(n))
    assert calibration.false_alarm_rate == max(0.05, 1 / (n + 1))
    assert calibration.threshold_logit(calibration.false_alarm_rate) == n - max(1, (n + 1) // 20)


def test_the_curve_finds_the_true_probability_whatever_the_class_sizes():
    rng = np.random.default_rng(0)
    curve = Curve.fit(rng.normal(4, 1, 4000).tolist(), rng.normal(6, 1, 1000).tolist())
    assert [curve(x) for x in (4, 5, 6)] == pytest.approx([0.119, 0.5, 0.881], abs=0.02)


def test_the_curve_never_turns_the_order_or_overflows():
    curve = Curve.fit([1.0, 2.0], [-1.0, -2.0])
    assert 0 <= curve(-1e9) < curve(0) < curve(1) < curve(1e9) <= 1
