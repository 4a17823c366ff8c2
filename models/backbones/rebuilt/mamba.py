"""DeMamba's state-space block, in plain torch."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

_STATE = 16
_KERNEL = 4
_DROP_PATH = 0.1


class MambaBlock(nn.Module):
    """One residual block, averaged over the sequence: (N, L, D) to (N, D)."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(dim, eps=1e-5)
        self.mixer = Mixer(dim)

    def forward(self, sequences: Tensor) -> Tensor:
        update = self.mixer(self.norm(sequences))
        return sequences.mean(1) + F.dropout1d(update, _DROP_PATH, self.training)  # whole rows


class Mixer(nn.Module):
    """Two selective scans and a gate. The parameters have the authors' names.

    Both scans run forwards: the second (`_b`) reverses the channels, not the sequence. The authors
    also define a `conv1d_b` that they never call; it is left out.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        inner, rank = 2 * dim, math.ceil(dim / 16)
        self.in_proj = nn.Linear(dim, 2 * inner, bias=False)
        self.conv1d = nn.Conv1d(inner, inner, _KERNEL, groups=inner, padding=_KERNEL - 1)
        self.x_proj, self.x_proj_b = (nn.Linear(inner, rank + 2 * _STATE, False) for _ in range(2))
        self.dt_proj, self.dt_proj_b = (nn.Linear(rank, inner) for _ in range(2))
        rates = torch.arange(1.0, _STATE + 1).log()
        self.A_log, self.A_b_log = (nn.Parameter(rates.repeat(inner, 1)) for _ in range(2))
        self.D, self.D_b = (nn.Parameter(torch.ones(inner)) for _ in range(2))
        self.out_proj = nn.Linear(inner, dim, bias=False)
        # The first scan's step sizes start log-uniform; the bias is their inverse softplus.
        steps = torch.empty(inner).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.dt_proj.bias = nn.Parameter(steps.expm1().log())

    def forward(self, sequences: Tensor) -> Tensor:
        """(N, L, D) to the mean output, (N, D). The last projection is linear, so it goes last."""
        x, gate = self.in_proj(sequences).chunk(2, dim=-1)
        x = F.silu(self.conv1d(x.mT)[..., : x.shape[1]].mT)
        first = _branch(x, self.x_proj, self.dt_proj, self.A_log, self.D)
        second = _branch(x.flip(-1), self.x_proj_b, self.dt_proj_b, self.A_b_log, self.D_b)
        return self.out_proj(((first + second.flip(-1)) * F.silu(gate)).mean(1))


def _branch(
    x: Tensor, selector: nn.Linear, stepper: nn.Linear, log_rates: Tensor, skip: Tensor
) -> Tensor:
    step, write, read = selector(x).split([stepper.in_features, _STATE, _STATE], dim=-1)
    step = F.softplus(stepper(step).float())
    inputs = (x.float(), step, -log_rates.float().exp(), write.float(), read.float())
    # The states are 16 times the size of the input, so the backward pass computes them again.
    scanned = checkpoint(selective_scan, *inputs, use_reentrant=False, preserve_rng_state=False)
    return scanned.to(skip.dtype) + skip * x


def selective_scan(x: Tensor, step: Tensor, rates: Tensor, write: Tensor, read: Tensor) -> Tensor:
    """h[t] = exp(step[t]·rates)·h[t−1] + step[t]·x[t]·write[t], and y[t] = h[t]·read[t].

    x, step: (N, L, E). rates: (E, S), negative. write, read: (N, L, S). Returns (N, L, E).
    """
    state, outputs = x.new_zeros(()), []
    by_time = (part.unbind(1) for part in (step, step * x, write, read))
    for step_t, input_t, write_t, read_t in zip(*by_time, strict=True):
        kept = (step_t[..., None] * rates).exp_() * state
        state = torch.addcmul(kept, input_t[..., None], write_t[:, None])
        outputs.append((state * read_t[:, None]).sum(-1))
    return torch.stack(outputs, dim=1)
