"""The baseline's side of each command. Each times itself, so that it can run `apart`."""

from collections.abc import Callable
from pathlib import Path

import baseline
import torch
from race import Timed, race
from sklearn.metrics import roc_auc_score
from torch import Tensor

from cfi.models.detector import Classifier
from cfi.settings import Settings


def generate(paths: list[Path], size: int, device: torch.device) -> Timed:
    def work() -> Tensor:
        make = baseline.Counterfactuals(device)
        return torch.cat([make(clips).cpu() for clips in baseline.batches(paths, size, device)])

    return _best(work, device)


def epoch(paths: list[Path], settings: Settings, device: torch.device) -> Timed:
    """Real and generated videos alternate in `paths`."""
    trainer, reals = baseline.Trainer(settings, device), settings.train.reals

    def work() -> None:
        for clips in baseline.batches(paths, 2 * reals, device):
            trainer.step(clips, ["real", "generated"] * reals)

    return race(work, rounds=2)[0]


def counterfactual_epoch(reals: list[Path], settings: Settings, device: torch.device) -> Timed:
    trainer, make = baseline.Trainer(settings, device), baseline.Counterfactuals(device)

    def work() -> None:
        for real in baseline.batches(reals, settings.train.reals, device):
            roles = ["real"] * len(real) + ["counterfactual"] * len(real)
            trainer.step(torch.cat([real, make(real)]), roles)

    return _best(work, device)


def evaluate(
    paths: list[Path], classifier: Classifier, adapter: Path, size: int, device: torch.device
) -> Timed:
    @torch.no_grad()
    def work() -> list[float]:
        model = baseline.Detector(classifier, adapter).to(device).eval()
        batches = baseline.batches(paths, size, device)
        logits = torch.cat([model(clips).logit for clips in batches]).tolist()
        roc_auc_score([path.parts[-3] == "fake" for path in paths], logits)
        return logits

    return _best(work, device)


def _best(work: Callable[[], object], device: torch.device) -> Timed:
    """A GPU's first round also starts its libraries."""
    return race(work, rounds=1 if device.type == "cpu" else 2)[0]
