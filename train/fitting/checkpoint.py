"""Where training stands, kept on disk so that a job that is stopped can go on."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from cfi.base.errors import CfiError
from cfi.base.files import atomic
from cfi.base.progress import note
from cfi.base.team import Team
from cfi.train.fitting.validation import Validation

CHECKPOINT = "checkpoint.safetensors"
_SAVE_EVERY_SECONDS = 120

Tensors = dict[str, dict[str, Tensor]]  # the model, its best epoch so far, and the optimizer


@dataclass(frozen=True)
class Epoch:
    stage: str
    epoch: int
    loss: float
    figure: float  # on validation; `train.select` says which


@dataclass
class Position:
    """Within one fold. The random state is not in it, since each step seeds its own."""

    stage: int = 0
    epoch: int = 0
    step: int = 0
    loss_sum: float = 0.0
    history: list[Epoch] = field(default_factory=list)
    best: tuple[Epoch, Validation] | None = None
    tuned: bool = False  # whether an earlier stage left the backbone changed
    reals: dict[str, float] = field(default_factory=dict)  # this epoch's highest logits, to mine
    hard: list[str] = field(default_factory=list)  # mined from the epoch before


@dataclass
class State:
    job: dict[str, object]  # the settings and data, which must not change
    folds: list[Validation] = field(default_factory=list)  # of the finished folds
    position: Position = field(default_factory=Position)


_STATE = TypeAdapter(State)


class Checkpoints:
    def __init__(self, folder: Path, job: dict[str, object], team: Team) -> None:
        self.path, self._team = folder / CHECKPOINT, team
        self.state = State(job)
        self.restored: Tensors = {}
        self._saved = time.monotonic()
        self._signal: int | None = None

    def restore(self, *, or_discard: bool) -> None:
        """Go on from this job's checkpoint. Another job's is an error, unless `or_discard`."""
        try:
            if self._team.once(self.path.exists):
                self.state, self.restored = self._team.once(self._read)
                note(f"Resuming from {self.path}.")
        except CfiError:
            if not or_discard:
                raise

    def _read(self) -> tuple[State, Tensors]:
        tensors: Tensors = {}
        try:
            with safe_open(self.path, "pt") as file:
                state = _STATE.validate_json(file.metadata()["state"])
                for key in file.keys():  # noqa: SIM118 (it is not a dict)
                    part, _, name = key.partition("/")
                    tensors.setdefault(part, {})[name] = file.get_tensor(key).clone()
        except (SafetensorError, ValueError, KeyError, TypeError) as error:
            raise CfiError(f"{self.path} is damaged. Add --overwrite to start again.") from error
        if changed := [key for key, value in self.state.job.items() if state.job.get(key) != value]:
            raise CfiError(
                f"{self.path.parent} holds an unfinished run with other {', '.join(changed)}. "
                "Repeat its command to finish it, or add --overwrite to start again."
            )
        return state, tensors

    def offer(self, tensors: Callable[[], Tensors]) -> None:
        """Call between updates. It saves if it is time to, and stops if a signal asked for it."""
        asked = self._asked()
        if self._team.leads and (asked or time.monotonic() - self._saved >= _SAVE_EVERY_SECONDS):
            flat = {
                f"{part}/{name}": tensor.detach().cpu().contiguous()
                for part, named in tensors().items()
                for name, tensor in named.items()
            }
            with atomic(self.path) as file:
                file.write(save(flat, {"state": _STATE.dump_json(self.state).decode()}))
            self._saved = time.monotonic()
        if asked:
            self._team.highest(0)  # none ends before the file is whole
            note("Saved. Run the same command again to go on.")
            _stop(asked)

    def heed(self) -> None:
        """Stop if a signal asked for it, where there is nothing new to save."""
        _stop(self._asked())

    def _asked(self) -> int:
        """A signal that any process has had, or 0."""
        return self._team.highest(self._signal or 0)

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """Hold Ctrl-C and SIGTERM until the next `offer`, or the end. A second stops at once."""

        def defer(number: int, _: object) -> None:
            if self._signal is not None and self._team.size == 1:  # torchrun repeats a Ctrl-C
                raise KeyboardInterrupt
            self._signal = number

        main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
        before = {number: signal.signal(number, defer) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        self.heed()


def _stop(number: int) -> None:
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    if number:
        raise SystemExit(128 + number)
