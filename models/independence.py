"""The Hilbert-Schmidt independence criterion."""

import torch
from torch import Tensor


def hsic(x: Tensor, y: Tensor) -> Tensor:
    """The unbiased estimate of Song et al. (2012) for paired rows, clamped at 0; 0 for n ≤ 3."""
    n = len(x)
    if len(y) != n:
        raise ValueError(f"x and y need one row for each sample, not {n} and {len(y)}.")
    if n <= 3:
        return (x.sum() + y.sum()).float() * 0  # still part of the graph
    with torch.autocast(x.device.type, enabled=False):
        k, m = _kernel(x), _kernel(y)
        cross = k.sum(dim=0) @ m.sum(dim=1)
        total = (k * m).sum() + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 * cross / (n - 2)
        return (total / (n * (n - 3))).clamp(min=0)


def _kernel(rows: Tensor) -> Tensor:
    """Gaussian, with the median squared distance as σ² and zeros on the diagonal."""
    rows = rows.reshape(len(rows), -1).to(torch.promote_types(rows.dtype, torch.float32))
    rows = rows - rows.mean(dim=0)  # keeps the expansion below from cancelling
    lengths = rows.square().sum(dim=1)
    distances = (lengths[:, None] + lengths - 2 * rows @ rows.T).clamp(min=0)
    apart = ~torch.eye(len(rows), dtype=torch.bool, device=rows.device)
    variance = distances.detach()[apart].median().clamp(min=1e-12)
    return torch.exp(-distances / (2 * variance)) * apart
