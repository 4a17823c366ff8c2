"""A linear score of a clip's statistics, fitted in closed form."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cfi.base.errors import CfiError

_GAIN = 4.0  # turns the targets of -1 and 1 into logits
_JITTER = 1e-4  # keeps the system solvable in float32 when clips repeat


class Probe(nn.Module):
    """Ridge regression on standardised statistics. No optimizer touches it."""

    centre: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, *families: int) -> None:
        """`families`: how many statistics there are of each kind."""
        super().__init__()
        self.families, size = families, sum(families)
        for name, shape in (("centre", (size,)), ("weight", (size,)), ("bias", ())):
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, statistics: Tensor) -> Tensor:
        return (statistics - self.centre) @ self.weight + self.bias


class Targets(NamedTuple):
    generated: Tensor  # (N,) bool
    weights: Tensor  # (N,): a row with none is left out


class Ridge:
    """Rows of statistics, (N, D), to fit `probe` on.

    Each family of statistics is fitted on its own, and their logits are averaged. Fitted together,
    the family that suits the training generators best would crowd the other out.
    """

    def __init__(self, probe: Probe, rows: Tensor, *, penalty: float) -> None:
        self._probe = probe
        self._families = [_Ridge(part, penalty=penalty) for part in rows.split(probe.families, 1)]

    def logits(self, tasks: Sequence[Targets]) -> Tensor:
        """Of every row, by the probe that `tasks` would give."""
        return torch.stack([family.logits(tasks) for family in self._families]).mean(dim=0)

    def fit(self, tasks: Sequence[Targets]) -> None:
        centres, weights, biases = zip(*(each.fit(tasks) for each in self._families), strict=True)
        self._probe.centre.copy_(torch.cat(centres))
        self._probe.weight.copy_(torch.cat(weights) / len(weights))
        self._probe.bias.copy_(torch.stack(biases).mean())


class _Ridge:
    """Fits in the span of the rows.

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
        return self._kernel @ self._shares(tasks)

    def fit(self, tasks: Sequence[Targets]) -> tuple[Tensor, Tensor, Tensor]:
        """The centre, the weight and the bias."""
        shares = self._shares(tasks)
        return self._centre, shares @ self._rows / self._scale, shares.sum()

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
        factor, failed = torch.linalg.cholesky_ex(system)
        if failed:
            raise CfiError(
                "The probe cannot be fitted. Raise probe.ridge, or use precision=float32."
            )
        solution = torch.cholesky_solve(wanted[:, None], factor)
        return torch.zeros_like(targets.weights).index_copy_(0, used, solution[:, 0])
