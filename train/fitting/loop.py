"""The training loop: one detector, on one split, through its stages."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from cfi.base.errors import CfiError
from cfi.base.progress import note, progress
from cfi.base.seeds import seed_for
from cfi.settings import Settings
from cfi.train.data.batches import Batches, Row
from cfi.train.data.source import Item, Source
from cfi.train.data.splits import Split
from cfi.train.fitting.checkpoint import Checkpoints, Epoch, Tensors
from cfi.train.fitting.feed import Feed
from cfi.train.fitting.losses import detection_loss
from cfi.train.fitting.optimizer import (
    changing_tensors,
    load_optimizer,
    make_optimizer,
    optimizer_tensors,
    scale_rate,
)
from cfi.train.fitting.probing import ProbeFit
from cfi.train.fitting.schedule import Stage, cosine, plan_stages, plateau
from cfi.train.fitting.validation import Validation, validate

Log = Callable[[dict[str, float], int], None]  # an epoch's figures, and its number


class Fit:
    def __init__(
        self,
        feed: Feed,
        source: Source,
        split: Split,
        settings: Settings,
        log: Log,
        checkpoints: Checkpoints,
    ) -> None:
        self._feed, self._source, self._split, self._settings = feed, source, split, settings
        self._log, self._checkpoints = log, checkpoints
        self._detector = feed.detector
        self._at = checkpoints.state.position
        self._best: dict[str, Tensor] = {}
        self._stages = plan_stages(
            settings,
            generated=any(item.label for item in split.train),
            pretrained=self._detector.pretrained,
        )

    def run(self) -> tuple[Epoch, Validation, Validation]:
        """Leaves the detector at its best epoch. Returns that, its validation, and logits to set
        a threshold by. A probe is fitted once more at the end, with the validation videos too.
        """
        at = self._at
        while at.stage < len(self._stages):
            stage = self._stages[at.stage]
            before = self._stages[at.stage - 1] if at.stage else None
            restoring = bool(self._checkpoints.restored)
            if before and not before.warm_up and not restoring:
                at.best = None  # the task changed, so earlier figures no longer compare
            if not before or before.head != stage.head or restoring:
                torch.manual_seed(seed_for(self._settings.seed, "head", at.stage))
                classifier = self._detector.classifier
                classifier.head = classifier.new_head(stage.head).to(self._feed.device)
            if self._detector.classifier.probe is not None and not restoring:
                self._fit_probe(self._split.train, stage)
            self._run_stage(stage)
            self._load(self._best)
            assert at.best
            at.tuned |= self._tunes(stage) and at.best[0].stage == stage.name
            at.stage, at.epoch = at.stage + 1, 0
        assert at.best
        if self._detector.classifier.probe is None:
            return *at.best, at.best[1]
        fitted = self._fit_probe(self._split.train + self._split.validation, self._stages[-1])
        return *at.best, fitted.unseen_logits(self._split)

    def _tunes(self, stage: Stage) -> bool:
        trainable = any(p.requires_grad for p in self._detector.backbone.parameters())
        return trainable and not stage.warm_up

    def _fit_probe(self, items: Sequence[Item], stage: Stage) -> ProbeFit:
        fitted = ProbeFit(
            replace(self._feed, tuned=self._at.tuned),
            self._source,
            items,
            self._settings,
            counterfactuals=stage.counterfactuals,
            hard=self._at.hard,
            heed=self._checkpoints.heed,
        )
        fitted.fit()
        return fitted

    def _run_stage(self, stage: Stage) -> None:
        settings, at, train = self._settings, self._at, self._settings.train
        tuned = self._tunes(stage)
        feed = replace(self._feed, tuned=tuned)
        augment = settings.augment if settings.augment.enabled and not stage.warm_up else None
        batches = Batches(
            self._source,
            self._split.train,
            train,
            counterfactuals=stage.counterfactuals,
            augment=augment,
        )
        warmed = tuned and at.stage == 1 and self._stages[0].warm_up
        self._optimizer = make_optimizer(self._detector, settings, backbone=tuned, warmed=warmed)
        if restored := self._checkpoints.restored:
            self._load(restored["model"])
            self._best = restored.get("best", {})
            load_optimizer(self._optimizer, restored.get("optimizer", {}))
            self._checkpoints.restored = {}
        # G2VD compares its epochs by accuracy on the original videos alone.
        originals_only = train.select == "accuracy" and any(i.label for i in self._split.validation)

        while at.epoch < stage.epochs:
            title = f"{stage.name.capitalize()}, epoch {at.epoch + 1}/{stage.epochs}"
            with progress(title, batches.steps - at.step) as advance:
                self._run_epoch(stage, batches, feed, advance)
            found = validate(
                feed,
                self._source,
                self._split.validation,
                counterfactuals=stage.counterfactuals and not originals_only,
            )
            epoch = Epoch(
                stage.name, at.epoch + 1, at.loss_sum / batches.steps, found.figure(train)
            )
            at.history.append(epoch)
            if at.best is None or found.rank(train) >= at.best[1].rank(train):
                at.best = epoch, found
                self._best = {
                    k: t.to("cpu", copy=True) for k, t in changing_tensors(self._detector).items()
                }
            name = "AUC" if train.select == "auc" else "accuracy"
            note(f"{title}: loss {epoch.loss:.3f}, validation {name} {epoch.figure:.3f}")
            logged = {"loss": epoch.loss, f"validation_{train.select}": epoch.figure}
            self._log(logged, len(at.history))
            hardest = sorted(at.reals, key=at.reals.__getitem__, reverse=True)
            del hardest[math.ceil(train.mining * len(hardest)) :]
            at.hard, at.reals = feed.team.once(hardest.copy), {}
            at.epoch, at.step, at.loss_sum = at.epoch + 1, 0, 0.0

    def _run_epoch(
        self, stage: Stage, batches: Batches, feed: Feed, advance: Callable[[], None]
    ) -> None:
        settings, at, train = self._settings, self._at, self._settings.train
        seed = seed_for(settings.seed, at.stage, at.epoch)
        dual_epochs = sum(s.epochs for s in self._stages[: at.stage] if s.head == "dual") + at.epoch
        updates = math.ceil(batches.steps / train.accumulate)
        self._detector.train()
        planned = islice(enumerate(batches.epoch(seed, at.hard)), at.step, None)
        for step, rows, reading in feed(planned, seed):
            output = self._detector.classifier.decide(reading)
            roles = [row.clip.role for row in rows]
            loss = detection_loss(output, roles, settings.loss, epoch=dual_epochs)
            if train.mining:
                self._note_reals(rows, output.logit.tolist())
            if not math.isfinite(value := loss.item()):
                raise CfiError(
                    "The loss became NaN. Lower the learning rates, or use precision=float32."
                )
            update = step // train.accumulate
            together = min(train.accumulate, batches.steps - update * train.accumulate)
            (loss / together).backward()
            at.step, at.loss_sum = step + 1, at.loss_sum + value
            advance()
            if at.step == update * train.accumulate + together:
                if train.schedule == "cosine":
                    factor = cosine(at.epoch * updates + update, stage.epochs * updates)
                else:
                    factor = plateau([e.figure for e in at.history if e.stage == stage.name])
                self._update(factor)
                self._checkpoints.offer(self._tensors)

    def _note_reals(self, rows: Sequence[Row], logits: Sequence[float]) -> None:
        for row, logit in zip(rows, logits, strict=True):
            if row.clip.role == "real":
                self._at.reals[row.item] = max(logit, self._at.reals.get(row.item, logit))

    def _update(self, factor: float) -> None:
        scale_rate(self._optimizer, factor)
        self._feed.team.average([p.grad for p in self._detector.parameters() if p.grad is not None])
        if limit := self._settings.train.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(self._detector.parameters(), limit)
        self._optimizer.step()
        self._optimizer.zero_grad()

    def _tensors(self) -> Tensors:
        return {
            "model": changing_tensors(self._detector),
            "best": self._best,
            "optimizer": optimizer_tensors(self._optimizer),
        }

    def _load(self, tensors: dict[str, Tensor]) -> None:
        for key, tensor in changing_tensors(self._detector).items():
            tensor.copy_(tensors[key])
