"""A run on disk."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from cfi.base.errors import CfiError
from cfi.base.files import atomic, claim_folder, read_json, write_json, write_text
from cfi.models.adaptation import ADAPTER_CONFIG, ADAPTER_WEIGHTS, WEIGHTS
from cfi.train.runs.card import model_card
from cfi.train.runs.record import FORMAT_VERSION, Run, TrainingClip

MARKER = ".cfi-run"
RUN = "run.json"
HEAD = "head.safetensors"
CLIPS = "training_clips.json"
HISTORY = "history.json"
FROM_TRAINING = (WEIGHTS, ADAPTER_CONFIG, ADAPTER_WEIGHTS, HISTORY, "config.yaml")


@contextmanager
def claim_run(folder: Path, *, overwrite: bool) -> Iterator[None]:
    with claim_folder(folder, marker=MARKER):
        if (folder / RUN).exists() and not overwrite:
            raise CfiError(
                f"{folder} holds a finished run. Give another --out, or add --overwrite."
            )
        yield


def clear_run(folder: Path) -> None:
    """Call only when the new run is ready, so that a failed job leaves the old one whole."""
    for name in (RUN, *FROM_TRAINING):
        (folder / name).unlink(missing_ok=True)


def write_run(
    folder: Path, run: Run, head: Mapping[str, Tensor], clips: Sequence[TrainingClip]
) -> None:
    """run.json comes last, and marks the run as complete."""
    with atomic(folder / HEAD) as file:
        file.write(save({key: tensor.cpu().contiguous() for key, tensor in head.items()}))
    write_json(folder / CLIPS, clips)
    write_text(folder / "README.md", model_card(run))
    write_json(folder / RUN, run)


def read_run(folder: Path) -> Run:
    if not (folder / RUN).is_file():
        if (folder / MARKER).is_file():
            raise CfiError(f"{folder} is unfinished. Run the same `cfi train` command again.")
        raise CfiError(f"{folder} has no {RUN}. Give the --out folder of `cfi train`.")
    for name in (HEAD, CLIPS):
        if not (folder / name).is_file():
            raise CfiError(f"{folder / name} is missing. Copy the whole run, or train it again.")
    return read_json(folder / RUN, Run, newest_version=FORMAT_VERSION)


def read_clips(folder: Path) -> list[TrainingClip]:
    return read_json(folder / CLIPS, list[TrainingClip])
