"""The processes that torchrun starts for one job. Each of them makes the same calls."""

import atexit
import os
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
        own: object
        try:
            own = work()
        except (CfiError, OSError) as error:
            own = error
        results: list[Any] = [None] * self.size
        distributed.all_gather_object(results, own)
        for result in results:
            if isinstance(result, Exception):
                raise result
        return results

    def map(self, work: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
        """`work` on each item, done by one process and known to all."""
        shares = self.gather(lambda: [work(item) for item in self.share(items)])
        return [shares[i % self.size][i // self.size] for i in range(len(items))]

    def once(self, work: Callable[[], T]) -> T:
        """The leader's result of `work`."""
        return self.map(lambda _: work(), [None])[0]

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


def join_team(device: torch.device) -> Team:
    """The team that torchrun started, or one process alone."""
    if not _in_team():
        return ALONE
    if not distributed.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)
    team = Team(distributed.get_rank(), distributed.get_world_size())
    console.quiet |= not team.leads
    return team


def refuse_team(command: str) -> None:
    if _in_team():
        raise CfiError(f"`cfi {command}` runs in one process. Start it without torchrun.")


def _in_team() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1
