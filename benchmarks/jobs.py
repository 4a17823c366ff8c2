"""The commands, with the models of the `small` preset."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import baseline
import plain_jobs
import torch
from footage import CAMERA, labelled, trained_reals
from race import LIBRARIES, Timed, apart, arithmetic, python, race, row
from torch import Tensor

import cfi
from cfi.base.devices import pick_dtype
from cfi.models.autoencoders import load_autoencoder
from cfi.settings import Settings
from cfi.shards.store import ShardSet
from cfi.train.evaluation import read_scores
from cfi.train.fitting.loop import Fit


class Bench:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder, self.device = folder, device
        self.scale = 1 if device.type == "cpu" else 16  # so that a GPU's work outlasts the loading
        self._own = (*baseline.ALIKE, f"device={device}")

    def generate(self) -> Iterator[str]:
        plain, ours, shell, _ = self._generating()
        count, vae = len(plain.result), self._vae()
        clips = cfi.read_clip(CAMERA).to(self.device).repeat(min(self.scale, 4), 1, 1, 1, 1) / 255
        bare = race(partial(vae, clips), rounds=1 + (self.scale > 1))[0].seconds / len(clips)
        work = f"`generate`, {count} videos of 720p"
        yield row(work, plain, ours, shell=shell, limit=count * self._vae_limit())
        yield row("The same, against the bare tuned VAE", Timed(count * bare), Timed(ours.seconds))

    def epoch(self) -> Iterator[str]:
        """The baseline reads videos, and cfi shards. Each times its steps in a second epoch."""
        folder, shards = self.folder / "both", self._out()
        generated = labelled(folder, reals=5 * self.scale, generated=3 * self.scale)[-3:]
        own = ("train.counterfactuals=false", "train.epochs=2", "train.reals=4")
        settings = self._settings("shards.counterfactuals=0", *own)
        cfi.generate_shards(folder, out=shards, settings=settings)
        reals = trained_reals(folder, shards, settings)
        reals += reals[: -len(reals) % 4]  # cfi fills its last batch too
        paths = [path for pair in zip(reals, cycle(generated)) for path in pair]

        def plain(adaptation: str) -> Timed:
            settings = self._settings(*own, f"adaptation={adaptation}")
            return apart(plain_jobs.epoch, paths, settings, self.device)

        theirs, limit = plain("lora"), len(paths) * self._step_limit()
        uncached = partial(self._epoch, shards, *own, "train.cache_gb=0")  # as with augmentation
        yield row(f"A LoRA epoch, {len(paths)} clips", theirs, uncached(), limit=limit)
        work = "The same with `train.chunk=1`, as in `small`"
        yield row(work, theirs, uncached("train.chunk=1"), limit=limit)
        ours = self._epoch(shards, *own, "adaptation=frozen")
        yield row(f"A later frozen epoch, {len(paths)} clips", plain("frozen"), ours)

    def ten(self) -> Iterator[str]:
        """The baseline's epochs are all alike, so its time is ten times that of one.

        cfi's time also has its loading, its validation videos and its threshold in it.
        """
        made, generating, generating_shell, shards = self._generating()
        count, size = len(made.result), min(2 * self.scale, 8)
        own = (*baseline.TEN_EPOCHS, f"train.reals={size}")
        settings = self._settings(*own)
        paths = trained_reals(self.folder / "real", shards, settings)
        epoch = partial(apart, plain_jobs.counterfactual_epoch, paths, settings, self.device)

        def train(*more: str) -> None:
            cfi.train_detector(shards, out=self._out(), settings=self._settings(*own, *more))

        command = partial(self._cfi, "train", shards, "--preset", "small", *self._own, *own)
        sides = epoch, train, partial(train, "readout=vpvp-neurons"), command
        once, *trainings, shell = race(*sides)
        plain, shell = Timed(10 * once.seconds), Timed(generating_shell.seconds + shell.seconds)
        ours, probed = (Timed(generating.seconds + each.seconds) for each in trainings)
        # The blocks that never train are half of a forward pass, and only one epoch needs them.
        steps = 10 * self._step_limit() - 9 * self._step_limit(training=False) / 2
        limit = count * self._vae_limit() + 2 * len(paths) * steps
        work = f"`generate` and ten LoRA epochs, {count} videos"
        yield row(work, plain, ours, shell=shell, limit=limit)
        yield row("The same, but cfi also fits `small`'s probe", plain, probed)

    def evaluate(self) -> Iterator[str]:
        """The baseline gives one AUC. cfi also audits, draws intervals and writes its report."""
        run = self._run()
        scorer = cfi.load_detector(run, device="cpu")
        model = scorer.detector.classifier, run / "adapter"
        for count in (4, 96 * min(self.scale, 4)):
            folder = self.folder / f"test-{count}"
            paths = sorted(labelled(folder, reals=count, generated=count))
            plain = partial(apart, plain_jobs.evaluate, paths, *model, self.scale, self.device)

            def ours(folder: Path = folder) -> Tensor:
                cfi.evaluate(run, folder, out=(out := self._out()), settings=self._settings())
                rows = read_scores(out / "scores.csv", threshold=0.5).rows
                return torch.tensor([each.score for each in rows])

            command = partial(self._cfi, "evaluate", run, folder, "--device", self.device)
            theirs, own, shell = race(plain, ours, command)
            theirs = Timed(theirs.seconds, torch.tensor([*map(scorer.curve, theirs.result)]))
            limit = len(paths) * self._step_limit(training=False)
            yield row(f"`evaluate`, {len(paths)} videos", theirs, own, shell=shell, limit=limit)

    def predict(self) -> Iterator[str]:
        (path,) = labelled(self.folder / "one", reals=1)
        command = partial(
            python, "-m", "cfi", "predict", self._run(), path, "--device", self.device
        )
        work = "`cfi predict`, a video of 720p, against importing its libraries"
        yield row(work, *race(partial(python, "-c", LIBRARIES), command, rounds=5))

    @cache  # noqa: B019 (there is one, for the whole process)
    def _generating(self) -> tuple[Timed, Timed, Timed, Path]:
        folder, out = self.folder / "real", self._out()
        paths = sorted(labelled(folder, reals=5 * self.scale))
        theirs, ours, shell = race(
            partial(apart, plain_jobs.generate, paths, min(self.scale, 4), self.device),
            lambda: cfi.generate_shards(folder, out=out, settings=self._settings()),
            lambda: self._cfi("generate", folder, "--preset", "small", *self._own),
        )
        samples = sorted(ShardSet(out), key=lambda sample: sample.record.file)
        made = torch.stack([sample.pixels("cf0") for sample in samples])
        return theirs, Timed(ours.seconds, made), shell, out

    @cache  # noqa: B019
    def _run(self) -> Path:
        labelled(folder := self.folder / "few", reals=2, generated=2)
        own = self._settings("train.counterfactuals=false", "probe.ridge=10")
        cfi.train_detector(folder, out=(out := self._out()), settings=own)
        return out

    def _epoch(self, shards: Path, *overrides: str) -> Timed:
        times, run_epoch = [], Fit._run_epoch
        with patch.object(Fit, "_run_epoch", lambda *a: times.extend(race(lambda: run_epoch(*a)))):
            cfi.train_detector(shards, out=self._out(), settings=self._settings(*overrides))
        return times[-1]

    def _vae(self) -> torch.nn.Module:
        dtype = pick_dtype("auto", self.device)
        return load_autoencoder("sd-vae-ft-mse", device=self.device, dtype=dtype)

    @cache  # noqa: B019
    def _vae_limit(self) -> float:
        """Of one clip."""
        frame = torch.rand(1, 1, 3, 224, 224, device=self.device)
        return 8 * arithmetic(partial(self._vae(), frame), self.device)

    def _step_limit(self, *, training: bool = True) -> float:
        """Of one clip."""
        detector = cfi.load_detector(self._run(), device=str(self.device)).detector
        for name, parameter in detector.named_parameters():
            parameter.requires_grad_(training and ("lora_" in name or "classifier" in name))

        def step() -> None:
            logit = detector(torch.rand(1, 8, 3, 224, 224, device=self.device)).logit
            if training:
                logit.backward()

        return arithmetic(step, self.device)

    def _settings(self, *overrides: str) -> Settings:
        return cfi.load_settings("small", [*self._own, *overrides])

    def _out(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _cfi(self, *words: object) -> None:
        python("-m", "cfi", *words, "--out", self._out())
