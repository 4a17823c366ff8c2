"""A run in words: the facts that `cfi inspect` prints, and its model card."""

import re
from collections.abc import Mapping

from cfi.shards.video import Sampling
from cfi.train.runs.record import Run

_LIMITS = """\
- Validation shares its sources and generators with training, and counts counterfactuals as
  generated, so its AUC says little about other videos. `cfi evaluate` measures that.
- The false-alarm rate holds for real videos like those that set the threshold. Other cameras,
  codecs and subjects can raise it; `cfi calibrate` sets the threshold on your own.
- A score is a probability only where half of all videos are generated. Where they are rare, most
  alarms are false.
- Compression, rescaling and blur weaken the traces that the detector reads.
- A verdict is evidence, never proof, and should not alone be the ground for accusing anyone.
"""


def describe_sampling(sampling: Sampling) -> str:
    span = "the whole video" if sampling.seconds is None else f"{sampling.seconds:g} s"
    return f"{sampling.frames} frames over {span}, size {sampling.size} ({sampling.fit})"


def describe_run(run: Run) -> dict[str, str]:
    model, training, calibration = run.model, run.training, run.calibration
    revision = f" at {model.revision[:7]}" if model.revision else ""
    facts = {
        "Backbone": f"{model.backbone}{revision}, {model.adaptation}",
        "Readout and head": f"{model.readout}, {model.head}",
        "Clips": describe_sampling(model.sampling),
        "Real videos": counted(training.real_sources),
        "Generated videos": counted(training.generators),
        "Counterfactuals by": ", ".join(training.vaes) or "none",
    }
    if training.validation_auc is not None:
        facts["Validation AUC"] = f"{training.validation_auc:.3f} ({training.best_epoch})"
    facts["Threshold"] = (
        f"for {calibration.false_alarm_rate:.1%} false alarms, set on "
        f"{len(calibration.real_logits)} real videos ({calibration.origin})"
        if calibration
        else "uncalibrated; run `cfi calibrate` on real videos"
    )
    if calibration and not calibration.curve:
        facts["Scores"] = "not probabilities, since calibration saw no generated video"
    return facts


def counted(counts: Mapping[str, int | None]) -> str:
    return ", ".join(name if n is None else f"{name} ({n})" for name, n in counts.items()) or "none"


def model_card(run: Run) -> str:
    rows = "".join(f"| {name} | {markdown_text(v)} |\n" for name, v in describe_run(run).items())
    return (
        "---\nlibrary_name: cfi\npipeline_tag: video-classification\n---\n\n"
        "# A detector of AI-generated video\n\n"
        "Give this folder, or its hub id, to cfi. A high score means generated.\n\n"
        "    cfi predict RUN clip.mp4\n\n"
        f"## Data and figures\n\n| | |\n|---|---|\n{rows}\n## Limits\n\n{_LIMITS}"
    )


def markdown_text(text: str) -> str:
    """Users' names stay text in a table's cell."""
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", " ".join(text.split()))
