import pytest

from cfi.train.evaluation import measure
from cfi.train.evaluation.judging.verdict import judge
from cfi.train.evaluation.results import CurvePoint, Robustness
from support.scores import random_table


@pytest.mark.parametrize(
    ("auc", "accuracy", "level", "text"),
    [
        (0.62, 0.58, "caution", "Mean AUC goes from 80% to 62% at H.264 CRF 37."),
        (0.79, 0.45, "caution", "Balanced accuracy goes from 60% to 45% at H.264 CRF 37."),
        (0.78, 0.59, "good", "Mean AUC goes from 80% to 78% at H.264 CRF 37."),
    ],
)
def test_robustness_is_judged_by_the_figure_that_falls_most(auc, accuracy, level, text):
    curve = [CurvePoint(None, 0.8, 0.6, 0.2, 0.0), CurvePoint(37, auc, accuracy, 0.1, 0.0)]
    robustness = Robustness(60, {"H.264 CRF": curve}, [])
    verdict = judge(
        measure(random_table(0)), false_alarm_rate=0.05, robustness=robustness, others=[]
    )
    assert (level, text) in [(finding.level, finding.text) for finding in verdict.findings]
