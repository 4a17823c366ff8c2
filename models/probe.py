"""A linear score of a clip's statistics, fitted in closed form."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_GAIN = 4.0  # turns the targets of -1 and 1 into logits
_JITTER = 1e-4  # keeps the system solvable in float32 when clips repeat


class Probe(nn.Module):
    """Ridge regression on standardised statistics. No optimizer touches it."""

    centre: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        for name, shape in (("centre", (size,)), ("weight", (size,)), ("bias", ())):
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, statistics: Tensor) -> Tensor:
        return (statistics - self.centre) @ self.weight + self.bias


class Targets(NamedTuple):
    generated: Tensor  # (N,) bool
    weights: Tensor  # (N,): a row with none is left out


class Ridge:
    """Rows of statistics, (N, D), on which probes are fitted in the span of the rows.

    Each fit costs N³/3, whatever D is, so scores for rows that were left out are cheap.
    """

    def __init__(self, rows: Tensor, *, penalty: float) -> None:
        self._penalty, self._centre = penalty, rows.mean(dim=0)
        spread = rows.std(dim=0, correction=0)
        # A statistic that barely varies is not blown up to the size of the others.
        self._scale = (spread + 0.01 * spread.mean() + 1e-12) * rows.shape[1] ** 0.5
        self._rows = (rows - self._centre).div_(self._scale)
        self._kernel = (self._rows @ self._rows.T).add_(1)  # the 1 is the bias

    def logits(self, tasks: Sequence[Targets]) -> Tensor:
        """Of every row, by the mean of the tasks' probes."""
        return self._kernel @ self._shares(tasks)

    def fit(self, probe: Probe, tasks: Sequence[Targets]) -> None:
        shares = self._shares(tasks)
        probe.centre.copy_(self._centre)
        probe.weight.copy_(shares @ self._rows / self._scale)
        probe.bias.copy_(shares.sum())

    def _shares(self, tasks: Sequence[Targets]) -> Tensor:
        """What each row adds to the weights. With no task, nothing."""
        nothing = self._kernel.new_zeros(len(self._kernel))
        return sum((self._solve(targets) / len(tasks) for targets in tasks), nothing)

    def _solve(self, targets: Targets) -> Tensor:
        targets = Targets(*(each.to(self._kernel.device) for each in targets))
        (used,) = targets.weights.nonzero(as_tuple=True)
        system = self._kernel[used[:, None], used]
        system.diagonal().add_(self._penalty / targets.weights[used] + _JITTER)
        wanted = torch.where(targets.generated[used], _GAIN, -_GAIN)
        solution = torch.cholesky_solve(wanted[:, None], torch.linalg.cholesky(system))
        return torch.zeros_like(targets.weights).index_copy_(0, used, solution[:, 0])
