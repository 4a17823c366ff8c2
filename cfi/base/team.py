"""The processes that torchrun starts for one job. Each of them makes the same calls."""

import atexit
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from cfi.base.errors import CfiError
from cfi.base.progress import console

T = TypeVar("T")

# One process may work for hours while the others wait. One that dies closes its connections.
_PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Team:
    """The first process leads: it alone holds the output folder and speaks."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def gather(self, work: Callable[[], T]) -> list[T]:
        """Every process's result of `work`. A refusal in one is raised in all."""
        if self.size == 1:
            return [work()]
        results: list[Any] = [None] * self.size
        distributed.all_gather_object(results, _outcome(work))
        return list(map(_result, results))

    def once(self, work: Callable[[], T]) -> T:
        """The leader's result of `work`."""
        if self.size == 1:
            return work()
        carried = [_outcome(work) if self.leads else None]
        distributed.broadcast_object_list(carried, src=0)
        return _result(carried[0])

    @contextmanager
    def leader_in(self, context: AbstractContextManager[None]) -> Iterator[None]:
        with ExitStack() as stack:
            self.once(lambda: stack.enter_context(context))
            yield

    def assemble(self, own: Tensor, places: Sequence[int], rows: int) -> Tensor:
        """A batch of `rows`, of which this process has those at `places`.

        All go on to compute the same loss from it. The gradient of `own` is multiplied by the
        team's size, so that `average` gives every weight the gradient that one process would find.
        """
        if self.size == 1:
            return own
        at = torch.tensor(places, dtype=torch.long, device=own.device)
        own = own[: len(at)]  # a process with no row brings a stand-in, for its shape
        whole = own.new_zeros(rows, *own.shape[1:]).index_copy_(0, at, own.detach())
        distributed.all_reduce(whole)
        if own.requires_grad:
            own.register_hook(lambda gradient: gradient * self.size)
        return whole.index_copy(0, at, own)

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the processes, in one exchange."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]).div_(self.size)
            distributed.all_reduce(flat)
            for tensor, mean in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(mean.view_as(tensor))

    def highest(self, value: int) -> int:
        if self.size == 1:
            return value
        distributed.all_reduce(found := torch.tensor(value), distributed.ReduceOp.MAX)
        return int(found)


ALONE = Team()


def _outcome(work: Callable[[], object]) -> Any:
    try:
        return work()
    except (CfiError, OSError) as error:
        return error


def _result(outcome: Any) -> Any:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def join_team(device: torch.device) -> Team:
    """The team that torchrun started, or one process alone."""
    if not _in_team():
        return ALONE
    if device.type not in ("cpu", "cuda"):
        raise CfiError(f"Processes cannot share a job on {device.type}. Start it without torchrun.")
    if not distributed.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device.index or 0)
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=_PATIENCE)
        atexit.register(_leave)
    team = Team(distributed.get_rank(), distributed.get_world_size())
    console.quiet |= not team.leads
    return team


def refuse_team(command: str) -> None:
    if _in_team():
        raise CfiError(f"`cfi {command}` runs in one process. Start it without torchrun.")


def _leave() -> None:
    """After an exception the others may be waiting in an exchange, and leaving would wait too."""
    if distributed.is_initialized() and not hasattr(sys, "last_value"):
        distributed.destroy_process_group()


def _in_team() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1
