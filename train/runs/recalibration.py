"""The `calibrate` job: a new threshold from the user's own videos, with no training."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from cfi.base.errors import CfiError, VideoError
from cfi.base.files import StrPath
from cfi.base.progress import progress
from cfi.base.skips import Skips
from cfi.base.team import refuse_team
from cfi.settings import Settings
from cfi.shards.datasets import Entry, find_videos
from cfi.shards.video import fingerprint, near_duplicates, read_windows
from cfi.train.runs.calibration import Calibration, check_rate
from cfi.train.runs.folder import FROM_TRAINING, claim_run, clear_run, write_run
from cfi.train.runs.loading import load_detector
from cfi.train.runs.record import Run, TrainingClip
from cfi.train.runs.scorer import Scorer

_FAKES_FOR_A_CURVE = 10


def calibrate(
    run: StrPath,
    videos: StrPath | Sequence[StrPath],
    *,
    out: StrPath,
    false_alarm_rate: float | None = None,
    settings: Settings | None = None,
    overwrite: bool = False,
) -> Run:
    """Store a copy of `run` whose threshold is set on the real ones among `videos`.

    If ten or more are generated, the probabilities are fitted again too.
    """
    refuse_team("calibrate")
    settings, out = settings or Settings(), Path(out)
    data = settings.data
    rate = settings.score.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
    entries = find_videos(
        videos, split=data.split or "val", fraction=data.fraction, seed=settings.seed
    ).entries
    if rate is not None:
        check_rate(rate, sum(not entry.label for entry in entries))
    scorer = load_detector(run, device=settings.device, precision=settings.precision)
    if scorer.folder and scorer.folder.resolve() == out.resolve():
        raise CfiError("A run is not calibrated in place. Give another folder with --out.")

    with claim_run(out, overwrite=overwrite):
        trained = [clip for clip in scorer.training_clips if clip.use == "training"]
        (reals, fakes), used = _score_unseen(scorer, entries, trained)
        fakes = fakes if len(fakes) >= _FAKES_FOR_A_CURVE else []
        if not reals:
            raise CfiError(
                "A threshold needs real videos that the run was not trained on. Add some."
            )
        earlier = scorer.run.calibration
        calibration = Calibration.fit(
            reals, fakes, rate=rate, origin="own videos", curve=earlier.curve if earlier else None
        )
        clear_run(out)
        for name in FROM_TRAINING:
            if scorer.folder and (scorer.folder / name).is_file():
                (out / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(scorer.folder / name, out / name)
        calibrated = replace(scorer.run, calibration=calibration)
        write_run(out, calibrated, scorer.detector.classifier.state_dict(), trained + used)
    return calibrated


def _score_unseen(
    scorer: Scorer, entries: Sequence[Entry], trained: Sequence[TrainingClip]
) -> tuple[list[list[float]], list[TrainingClip]]:
    """Logits by label, and the clips used. Videos that were trained on score too well to count."""
    logits: list[list[float]] = [[], []]
    skips, used, known = Skips(), [], [clip.fingerprint for clip in trained]
    with progress("Scoring", len(entries)) as advance:
        for entry in entries:
            with skips.catching(entry.name):
                own, prints = [], []
                for window in read_windows(entry.path, scorer.sampling, limit=scorer.max_windows):
                    own.append(scorer.score(window.pixels))
                    prints.append(fingerprint(window.pixels))
                if near_duplicates(prints, known):
                    raise VideoError("the run was trained on it")
                if not any(window.moves for window in own):
                    raise VideoError("nothing moves in it, so the detector does not judge it")
                logits[entry.label].append(fmean(window.logit for window in own))
                used.append(
                    TrainingClip(entry.name, entry.label, entry.source, prints[0], "calibration")
                )
            advance()
    skips.check(len(entries))
    return logits, used
