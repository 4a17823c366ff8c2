"""The commands, with the models of the `small` preset."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import baseline
import torch
from footage import CAMERA, labelled
from race import Timed, arithmetic, import_seconds, python, race, row
from sklearn.metrics import roc_auc_score
from torch import Tensor

import cfi
from cfi.base.devices import pick_dtype
from cfi.base.parallel import prefetch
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
        """The baseline reads videos, and cfi shards. Each times its steps, and no validation."""
        paths = labelled(self.folder / "both", reals=5 * self.scale, generated=3 * self.scale)
        shards = self._out()
        settings = self._settings("shards.counterfactuals=0")
        cfi.generate_shards(self.folder / "both", out=shards, settings=settings)
        half = 4 * self.scale
        batch = [*paths[:half], *(paths[-3 * self.scale :] * 2)[:half]]
        roles = ["real"] * half + ["generated"] * half
        for work, adaptation in (("A LoRA epoch", "lora"), ("A later frozen epoch", "frozen")):
            step = self._plain_step(f"adaptation={adaptation}")

            def plain(step: Callable[..., None] = step) -> None:
                for at in range(self.scale):
                    step(self._read(batch[at :: self.scale]), roles[at :: self.scale])

            (theirs,) = race(plain)
            own = ("train.counterfactuals=false", f"adaptation={adaptation}", "train.epochs=2")
            own += ("train.cache_gb=0",) * (adaptation == "lora")  # augmented clips have no cache
            ours = self._epochs(shards, *own, "train.reals=4")[-1]
            limit = len(batch) * self._step_limit() if adaptation == "lora" else None
            yield row(f"{work}, {len(batch)} clips", theirs, ours, limit=limit)
            if limit:
                ours = self._epochs(shards, *own, "train.reals=4", "train.chunk=1")[-1]
                yield row("The same with `train.chunk=1`, as in `small`", theirs, ours, limit=limit)

    def ten(self) -> Iterator[str]:
        """The baseline's epochs are all alike, so its time is ten times that of one.

        That is its round trips in `generate`, which it makes anew at every step, and its steps.
        cfi's time also has its loading, its validation videos and its threshold in it.
        """
        made, generating, generating_shell, shards = self._generating()
        count = len(made.result)
        trained = count - round(count / 5)
        own = (*baseline.TEN_EPOCHS, f"train.reals={min(trained, 8)}")
        real = self._read(labelled(self.folder / "real", reals=2))
        pairs, roles = torch.cat([real, real.flip(-1)]), ["real"] * 2 + ["counterfactual"] * 2

        def plain(*overrides: str) -> Timed:
            (step,) = race(partial(self._plain_step(*overrides), pairs, roles), rounds=2)
            return Timed(10 * trained * (made.seconds / count + step.seconds / 2))

        def ours(*overrides: str) -> Timed:
            train = partial(cfi.train_detector, shards, settings=self._settings(*overrides))
            return Timed(generating.seconds + race(partial(train, out=self._out()))[0].seconds)

        (shell,) = race(lambda: self._cfi("train", shards, "--preset", "small", *self._own, *own))
        shell = Timed(generating_shell.seconds + shell.seconds)
        # The blocks that never train, which are half of a forward pass, need only one epoch.
        step = self._step_limit() - 0.9 * self._step_limit(training=False) / 2
        limit = count * self._vae_limit() + 10 * 2 * trained * step
        work = f"`generate` and ten LoRA epochs, {count} videos"
        yield row(work, plain(*own), ours(*own), shell=shell, limit=limit)
        own += ("readout=vpvp-neurons",)
        yield row("The same with `small`'s probe, which only cfi fits", plain(*own), ours(*own))

    def evaluate(self) -> Iterator[str]:
        """The baseline gives one AUC. cfi also audits, draws intervals and writes its report."""
        run = self._run()
        for count in (4 * self.scale, 24 * self.scale):
            folder = self.folder / f"test-{count}"
            paths = sorted(labelled(folder, reals=count, generated=count))
            labels = [path.parts[-3] == "fake" for path in paths]

            def plain(paths: list[Path] = paths, labels: list[bool] = labels) -> Tensor:
                scorer = cfi.load_detector(run, device=str(self.device))
                model = baseline.Detector(scorer.detector.classifier, run / "adapter")
                model, size = model.to(self.device).eval(), 4 if self.scale == 1 else 16
                with torch.no_grad():
                    batches = (paths[at : at + size] for at in range(0, len(paths), size))
                    logits = torch.cat([model(self._read(each)).logit for each in batches]).tolist()
                roc_auc_score(labels, logits)
                return torch.tensor([scorer.curve(logit) for logit in logits])

            def ours(folder: Path = folder) -> Tensor:
                cfi.evaluate(run, folder, out=(out := self._out()), settings=self._settings())
                rows = read_scores(out / "scores.csv", threshold=0.5).rows
                return torch.tensor([each.score for each in rows])

            command = partial(self._cfi, "evaluate", run, folder, "--device", self.device)
            theirs, own, shell = race(plain, ours, command)
            limit = len(paths) * self._step_limit(training=False)
            yield row(f"`evaluate`, {len(paths)} videos", theirs, own, shell=shell, limit=limit)

    def predict(self) -> Iterator[str]:
        (path,) = labelled(self.folder / "one", reals=1)
        command = partial(
            python, "-m", "cfi", "predict", self._run(), path, "--device", self.device
        )
        work = "`cfi predict`, a video of 720p, against importing its libraries"
        yield row(work, Timed(import_seconds()), *race(command, rounds=3))

    @cache  # noqa: B019 (there is one, for the whole process)
    def _generating(self) -> tuple[Timed, Timed, Timed, Path]:
        folder, out = self.folder / "real", self._out()
        paths = sorted(labelled(folder, reals=5 * self.scale))

        def plain() -> Tensor:
            make, size = baseline.Counterfactuals(self.device), min(self.scale, 4)
            batches = (paths[at : at + size] for at in range(0, len(paths), size))
            return torch.cat([make(self._read(each)).cpu() for each in batches])

        theirs, ours, shell = race(
            plain,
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

    def _epochs(self, shards: Path, *overrides: str) -> list[Timed]:
        times, run_epoch = [], Fit._run_epoch
        with patch.object(Fit, "_run_epoch", lambda *a: times.extend(race(lambda: run_epoch(*a)))):
            cfi.train_detector(shards, out=self._out(), settings=self._settings(*overrides))
        return times

    def _plain_step(self, *overrides: str) -> Callable[[Tensor, Sequence[str]], None]:
        return baseline.Trainer(self._settings(*overrides), self.device).step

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

    def _read(self, paths: Sequence[Path]) -> Tensor:
        """Beside a GPU, as many threads as cfi has stand for a loader's workers."""
        workers = self._settings().workers_on(self.device.type)
        clips = prefetch(baseline.read_clip, paths, workers=workers)
        return torch.stack(list(clips)).to(self.device)

    def _settings(self, *overrides: str) -> Settings:
        return cfi.load_settings("small", [*self._own, *overrides])

    def _out(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _cfi(self, *words: object) -> None:
        python("-m", "cfi", *words, "--out", self._out())
