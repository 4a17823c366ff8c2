"""From a run's folder, a hub id, a published name or a V-PVP head's file to a scorer."""

import os
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from cfi.base.devices import pick_device, pick_dtype
from cfi.base.errors import CfiError
from cfi.base.files import StrPath
from cfi.models.adaptation import load_adaptation
from cfi.models.backbones import backbone_input, load_backbone
from cfi.models.checkpoints import load_strictly, read_state_dict
from cfi.models.detector import Detector
from cfi.models.weights import local_weights, snapshot
from cfi.shards.video import Sampling
from cfi.train.runs.folder import HEAD, RUN, read_run
from cfi.train.runs.published import PUBLISHED, REPO, Published
from cfi.train.runs.record import Model, Run, Training
from cfi.train.runs.scorer import Scorer

HEAD_SUFFIXES = (".pt", ".pth", ".safetensors")


@dataclass(frozen=True)
class Found:
    name: str
    run: Run
    head: Path
    folder: Path | None  # None for a bare V-PVP head


def load_detector(
    run: StrPath,
    *,
    device: str = "auto",
    precision: str = "auto",
    false_alarm_rate: float | None = None,
) -> Scorer:
    """`run` is a folder, a hub id, a name from `cfi list`, or the file of a V-PVP head."""
    where = pick_device(device)
    found = find_run(run)
    model = found.run.model
    backbone = load_backbone(
        model.backbone,
        revision=model.revision,
        frames=model.sampling.frames,
        size=model.sampling.size,
    )
    state = read_state_dict(found.head)
    if found.folder:
        load_adaptation(backbone, model.adaptation, found.folder)
    else:
        state = _own_keys(state)
    dtype = pick_dtype(precision, where)
    detector = Detector(backbone, readout=model.readout, head=model.head, dtype=dtype)
    load_strictly(detector.classifier, state, found.head)
    return Scorer(
        found.name,
        found.run,
        detector,
        folder=found.folder,
        device=where,
        false_alarm_rate=false_alarm_rate,
    )


def find_run(run: StrPath) -> Found:
    given, path = os.fspath(run), Path(run).expanduser()
    if given in PUBLISHED and not (path / RUN).exists():
        file = PUBLISHED[given].file
        head = local_weights(file) or snapshot(REPO, files=[file]).folder / file
        if not head.is_file():
            raise CfiError(f"{head} is missing. Put that file of {REPO} in $CFI_WEIGHTS.")
        return Found(given, _released(PUBLISHED[given]), head, None)
    if path.is_file():
        if path.suffix.lower() not in HEAD_SUFFIXES:
            raise CfiError(f"{path} is not a run. Give the --out folder of `cfi train` first.")
        known = next((p for p in PUBLISHED.values() if Path(p.file).name == path.name), None)
        return Found(path.stem, _released(known), path, None)
    if path.is_dir():
        return Found(path.resolve().name, read_run(path), path / HEAD, path)
    if len(path.parts) != 2 or path.parent.is_dir():  # a mistyped path is not sent to the hub
        raise CfiError(
            f"There is no run at {given}. Give the --out folder of `cfi train`, a hub id, or one "
            f"of: {', '.join(PUBLISHED)}."
        )
    folder = snapshot(given, files=["*.json", "*.safetensors", "config.yaml"]).folder
    return Found(given, read_run(folder), folder / HEAD, folder)


def _released(published: Published | None) -> Run:
    """V-PVP as its authors run it."""
    frames, size = backbone_input("videomae")
    return Run(
        model=Model(
            backbone="videomae",
            revision=None,
            adaptation="frozen",
            readout="vpvp",
            head="single",
            sampling=Sampling(frames=frames, seconds=None, size=size, fit="square"),
            max_windows=None,
        ),
        training=Training(
            real_sources=dict.fromkeys(published.real_sources if published else ()),
            generators=dict.fromkeys(published.generators if published else ()),
            vaes=[],
        ),
        calibration=None,
    )


def _own_keys(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{'head' if k.startswith('fc.') else 'vpvp'}.{k}": t for k, t in state.items()}
