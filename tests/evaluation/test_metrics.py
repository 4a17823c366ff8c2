from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from cfi.train.evaluation import Row, ScoreTable, compare, measure
from cfi.train.evaluation.metrics import as_published, bootstrap, weighted
from cfi.train.evaluation.table import is_among
from support.scores import random_table

seeds = st.integers(0, 10_000)
digits = st.sampled_from([1, 2, 6])


def best_recall(truth, scores, rate, weights=None):
    alarms, recall, _ = sk.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    return recall[alarms <= rate].max()


def width(estimate):
    return estimate.high - estimate.low


@given(seeds, digits, st.sampled_from([0.0, 0.3, 0.5, 1.0]))
def test_figures_match_scikit_learn(seed, digits, threshold):
    table = random_table(seed, digits=digits, threshold=threshold, generators={"alpha"})
    truth, scores = table.generated, table.scores
    called = scores > threshold
    sources = np.array([row.source for row in table.rows])
    found = measure(table)

    aucs = {}
    for generator in found.generators:
        own = sources == generator.name
        both = own | ~truth
        aucs[generator.name] = sk.roc_auc_score(truth[both], scores[both])
        assert [
            each.value for each in (generator.auc, generator.ap, generator.f1)
        ] == pytest.approx(
            [
                aucs[generator.name],
                sk.average_precision_score(truth[both], scores[both]),
                sk.f1_score(truth[both], called[both]),
            ]
        )
        assert generator.accuracy.value == pytest.approx(called[own].mean())
    for source in found.real_sources:
        alarms = called[sources == source.name].mean()
        assert source.false_alarm_rate.value == pytest.approx(alarms)
        assert source.accuracy.value == pytest.approx(1 - alarms)
    expected = {
        "auc": sk.roc_auc_score(truth, scores),
        "ap": sk.average_precision_score(truth, scores),
        "f1": sk.f1_score(truth, called),
        "accuracy": sk.accuracy_score(truth, called),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, called),
        "recall": sk.recall_score(truth, called),
        "false_alarm_rate": 1 - sk.recall_score(truth, called, pos_label=False),
        "recall_at_1_percent": best_recall(truth, scores, 0.01),
        "mean_auc": np.mean(list(aucs.values())),
        "transfer_auc": aucs["beta"],
        "mean_source_accuracy": np.mean(
            [(called == truth)[sources == s].mean() for s in {*sources}]
        ),
    }
    assert {name: getattr(found, name).value for name in expected} == pytest.approx(expected)


@given(seeds, digits)
def test_a_draw_is_scikit_learn_with_sample_weights(seed, digits):
    table = random_table(seed, digits=digits)
    truth, scores = table.generated[table.ascending], table.scores[table.ascending]
    weights = np.random.default_rng(seed).poisson(1, (1, len(scores))).astype(float)
    videos = weighted.Sample(scores, weights)
    real, generated, option = videos[~truth], videos[truth], {"sample_weight": weights[0]}
    assert weighted.auc(real, generated) == pytest.approx(sk.roc_auc_score(truth, scores, **option))
    assert weighted.average_precision(real, generated) == pytest.approx(
        sk.average_precision_score(truth, scores, **option)
    )
    assert weighted.f1(real, generated, 0.5) == pytest.approx(
        sk.f1_score(truth, scores > 0.5, **option)
    )
    assert weighted.recall_at(real, generated, 0.05) == pytest.approx(
        best_recall(truth, scores, 0.05, weights[0])
    )


@given(seeds)
def test_calibration_error_is_that_of_a_balanced_set(seed):
    table = random_table(seed, {(0, "real"): 40, (1, "alpha"): 120})
    copies = np.where(table.generated, 1, 3)
    truth, scores = table.generated.repeat(copies), table.scores.repeat(copies)
    observed, claimed = calibration_curve(truth, scores, n_bins=10)
    sizes = np.histogram(scores, np.linspace(0, 1, 11))[0]
    expected = np.average(np.abs(observed - claimed), weights=sizes[sizes > 0])
    assert measure(table).calibration_error.value == pytest.approx(expected)


def test_recall_at_a_rate_needs_enough_reals():
    few = measure(random_table(0, {(0, "real"): 99, (1, "alpha"): 20}))
    assert few.recall_at_1_percent.value is None
    assert few.recall_at_1_percent.reason == "needs 100 reals, not 99"
    table = random_table(0, {(0, "real"): 1000, (1, "alpha"): 200})
    expected = best_recall(table.generated, table.scores, 0.001)
    assert measure(table).recall_at_0_1_percent.value == pytest.approx(expected)


def test_one_class_alone_gives_its_own_rate_and_reasons():
    fakes = measure(random_table(0, {(1, "alpha"): 20}), resamples=100)
    assert 0 < fakes.recall.value == fakes.accuracy.value == fakes.generators[0].accuracy.value
    for blank in (fakes.auc, fakes.ap, fakes.f1, fakes.false_alarm_rate, fakes.generators[0].ap):
        assert (blank.value, blank.reason) == (None, "there are no real videos")
    reals = measure(random_table(0, {(0, "camera"): 20}), resamples=100)
    assert reals.false_alarm_rate.value > 0
    assert reals.recall.reason == reals.mean_auc.reason == "there are no generated videos"


def test_transfer_is_blank_unless_a_generator_is_known_to_be_new():
    for known in (None, {"alpha", "Beta"}, {"generated"}):
        assert "known to be new" in measure(random_table(0, generators=known)).transfer_auc.reason
    unnamed = random_table(0, {(0, "real"): 5, (1, "generated"): 5}, generators={"alpha"})
    assert measure(unnamed).generators[0].seen is None
    assert measure(replace(unnamed, generators=set())).generators[0].seen is False
    none_seen = measure(random_table(0, generators=set()))
    assert none_seen.transfer_auc == none_seen.mean_auc


@pytest.mark.parametrize(
    ("name", "known", "same"),
    [
        ("open-sora", "T2V/Open-Sora", True),
        ("T2V/Open-Sora", "opensora", True),
        ("T2V/LTX", "I2V/LTX", False),
        ("sora", "open-sora", False),
        ("wan2.1", "wan2.2", False),
        ("可灵", "即梦", False),
    ],
)
def test_a_seen_generator_is_known_in_any_spelling(name, known, same):
    assert is_among(name, [known]) is same


def test_intervals_match_a_plain_bootstrap():
    table = random_table(1)
    real, generated = table.scores[~table.generated], table.scores[table.generated]
    choose = np.random.default_rng(5).choice
    draws = [(choose(generated, (75, 1)) > choose(real, 120)).mean() for _ in range(3000)]
    found = measure(table, resamples=3000).auc
    assert [found.low, found.high] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.006)


def test_copies_in_one_group_do_not_narrow_an_interval():
    table = random_table(2)
    copies = [
        replace(row, name=f"{row.name}{n}", group=row.name) for row in table.rows for n in "abcd"
    ]
    grouped = measure(replace(table, rows=copies), resamples=500).auc
    loose = measure(
        replace(table, rows=[replace(r, group=None) for r in copies]), resamples=500
    ).auc
    assert width(grouped) == pytest.approx(width(measure(table, resamples=500).auc))
    assert width(loose) == pytest.approx(width(grouped) / 2, rel=0.25)


def test_a_real_and_its_counterpart_are_drawn_together():
    groups, generated = np.array([0, 0, 1, 1, 2, 2]), np.array([False, True] * 3)
    weights = np.concatenate([*bootstrap.draw_weights(groups, generated, resamples=50, seed=0)])
    assert np.array_equal(weights[:, ::2], weights[:, 1::2])
    assert weights.std() > 0


def test_figures_do_not_depend_on_row_order_or_batching(monkeypatch):
    table = random_table(3)
    expected = measure(table, resamples=100).mean_auc
    monkeypatch.setattr(bootstrap, "_WEIGHTS_AT_ONCE", 3000)
    assert measure(replace(table, rows=table.rows[::-1]), resamples=100).mean_auc == expected


def test_a_flawless_result_on_few_videos_is_not_certain():
    found = measure(random_table(0, {(0, "real"): 20, (1, "alpha"): 4}, gap=30), resamples=200)
    assert found.false_alarm_rate.value == 0
    assert found.false_alarm_rate.high == pytest.approx(binomtest(0, 20).proportion_ci().high)
    assert (found.auc.value, found.auc.high) == (1, 1)
    assert found.auc.low == pytest.approx(binomtest(4, 4).proportion_ci().low)


def test_a_paired_interval_sees_a_gain_that_separate_ones_hide():
    table = random_table(4)
    better = [replace(row, score=row.score + 0.02 * row.label) for row in table.rows]
    better = replace(table, name="better", rows=better[5:])
    difference = compare(better, table, resamples=500)
    before = measure(replace(table, rows=table.rows[5:]), resamples=500).mean_auc
    after = measure(better, resamples=500).mean_auc
    assert difference.videos == len(table.rows) - 5
    assert difference.mean_auc.value == pytest.approx(after.value - before.value)
    assert difference.mean_auc.low > 0
    assert after.low < before.value


def test_runs_are_compared_on_generators_that_neither_saw():
    first, second = random_table(0, generators={"alpha"}), random_table(1, generators=set())
    beta = [measure(table).generators[1].auc.value for table in (first, second)]
    found = compare(second, first, resamples=100).transfer_auc
    assert found.value == pytest.approx(beta[1] - beta[0])
    apart = ScoreTable("apart", [Row("other.mp4", 1, "alpha", None, 0.5)])
    assert compare(apart, first, resamples=100).auc.reason == "no video is in both"


def test_a_benchmark_is_also_measured_by_its_own_rules():
    sizes = {(0, "real"): 30, (1, "T2V/LTX"): 20, (1, "I2V/SVD"): 20, (1, "ClosedSource/Sora"): 10}
    table = random_table(0, sizes, threshold=0.9)
    parts = as_published(table, "AIGVDBench", resamples=0, seed=0)
    sora, *others = measure(replace(table, threshold=0.5)).generators
    assert parts["AIGVDBench, open generators"].generators == others
    assert parts["AIGVDBench, closed generators"].generators == [sora]
