import pytest

import cfi
from cfi.train.runs import Scorer
from support.jobs import settings

pytestmark = pytest.mark.usefixtures("tiny")
SWEEP = ("evaluate.robustness=true", "evaluate.robustness_videos=2", "evaluate.resamples=100")


@pytest.fixture
def evaluate(made, tmp_path, monkeypatch):
    """Returns how many windows were scored, and stops at the one numbered `stop`."""
    monkeypatch.setattr("cfi.train.report.page.build_report", lambda *_, **__: {})
    score = Scorer.score

    def run(out, *overrides, stop=None):
        calls = []

        def counting(*arguments, **options):
            if len(calls) == stop:
                raise KeyboardInterrupt
            calls.append(None)
            return score(*arguments, **options)

        monkeypatch.setattr(Scorer, "score", counting)
        cfi.evaluate(made / "run", made / "test", out=tmp_path / out, settings=settings(*overrides))
        return len(calls)

    return run


@pytest.mark.parametrize(("stop", "left"), [(10, 6 + 2 * 23), (16 + 25, 23)])
def test_a_stopped_evaluation_goes_on_to_the_same_figures(evaluate, tmp_path, stop, left):
    evaluate("whole", *SWEEP)
    with pytest.raises(KeyboardInterrupt):
        evaluate("parts", *SWEEP, stop=stop)
    with (tmp_path / "parts/.journal.jsonl").open("a") as file:
        file.write('\n{"cut short')
    assert evaluate("parts", *SWEEP) == left
    for name in ("metrics.json", "scores.csv"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    assert not (tmp_path / "parts/.journal.jsonl").exists()


def test_scores_in_another_precision_are_not_reused(evaluate):
    with pytest.raises(KeyboardInterrupt):
        evaluate("report", stop=10)
    assert evaluate("report", "precision=bfloat16") == 16
