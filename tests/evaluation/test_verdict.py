from dataclasses import replace

import pytest

from cfi.train.evaluation import measure
from cfi.train.evaluation.judging.verdict import judge
from support.scores import random_table


def verdict_on(table):
    figures = measure(table, resamples=200)
    return judge(figures, false_alarm_rate=0.05, robustness=None, others=[])


def test_a_strong_detector_on_new_generators_holds_up():
    verdict = verdict_on(random_table(0, gap=5, generators={"alpha"}))
    assert verdict.level == "good"
    assert verdict.summary.startswith("On 1 generator that it never saw")


@pytest.mark.parametrize(
    ("options", "level", "topic", "words"),
    [
        ({"gap": 0}, "bad", "Ranking", "cannot be told from guessing"),
        ({"gap": -3}, "bad", "Ranking", "backwards"),
        ({"gap": 1.5, "threshold": 0.7}, "caution", "Ranking", "not clearly above 0.90"),
        ({"threshold": 0.05}, "bad", "False alarms", "set for 5%"),
        ({"threshold": 0.97}, "bad", "Misses", "pass as real"),
        ({"generators": {"alpha", "beta"}}, "caution", "Transfer", "was in training"),
        ({"generators": None}, "caution", "Transfer", "not known"),
        ({"sizes": {(1, "alpha"): 50}}, "caution", "No real videos", "--reals"),
        ({"sizes": {(0, "real"): 9, (1, "alpha"): 9}}, "caution", "Few videos", "9 real"),
    ],
)
def test_each_weakness_is_named_first(options, level, topic, words):
    verdict = verdict_on(random_table(0, **{"gap": 5, "generators": set()} | options))
    first = verdict.findings[0]
    assert (verdict.level, first.topic) == (level, topic)
    assert words in first.text


def test_one_bad_source_is_not_hidden_by_the_average():
    sizes = {(0, "camera"): 400, (0, "game"): 20, (1, "odd"): 12}
    table = random_table(0, sizes | {(1, f"g{n}"): 30 for n in range(20)}, gap=6, generators=set())
    swapped = {"game": 0.6, "odd": 0.03}
    rows = [replace(row, score=swapped.get(row.source, row.score)) for row in table.rows]
    findings = {each.topic: each for each in verdict_on(replace(table, rows=rows)).findings}
    assert findings["False alarms"].level == findings["Ranking"].level == "caution"
    assert "On game, 100%" in findings["False alarms"].text
    assert "guessing on odd" in findings["Ranking"].text
