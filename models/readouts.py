"""From a backbone's tokens to one feature for each clip."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, linear

_AT_REST = 1e-3  # a relative change below this is rounding


class _Gate(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(dim + 1, 128), nn.GELU(), nn.Linear(128, 1))

    def forward(self, tokens: Tensor, velocity: Tensor) -> Tensor:
        # The first layer acts on [z, ‖v‖]. Its weight is split, to save copying every token.
        weight, bias = self.mlp.get_parameter("0.weight"), self.mlp.get_parameter("0.bias")
        speed = torch.linalg.vector_norm(velocity, dim=-1, keepdim=True)
        hidden = torch.addcmul(linear(tokens, weight[:, :-1], bias), speed, weight[:, -1])
        return self.mlp[1:](hidden).squeeze(-1).softmax(dim=-1)


class VPVP(nn.Module):
    """The V-PVP readout: tokens (B, T, P, D), T ≥ 2, to the feature (B, 256).

    Its modules have the names of the released heads.
    """

    width = 256

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.agg = _Gate(dim)
        self.proj_z = nn.Linear(dim, self.width // 2)
        self.proj_r = nn.Linear(dim, self.width // 2)
        self.conv = nn.Conv1d(self.width, self.width, kernel_size=3, padding=1)

    def gate(self, tokens: Tensor) -> Tensor:
        """(B, T - 1, P): how much each patch counts at each step."""
        return self.agg(tokens[:, :-1], tokens.diff(dim=1))

    def forward(self, tokens: Tensor) -> Tensor:
        if tokens.ndim != 4 or tokens.shape[1] < 2:
            raise ValueError(f"V-PVP needs (B, T, P, D) with T ≥ 2, not {tuple(tokens.shape)}.")
        earlier, velocity = tokens[:, :-1].contiguous(), tokens.diff(dim=1)
        gated = (self.agg(earlier, velocity).unsqueeze(2) @ earlier).squeeze(2)
        streams = torch.cat([self.proj_z(gated), self.proj_r(velocity.abs().mean(dim=2))], dim=-1)
        return gelu(self.conv(gelu(streams).transpose(1, 2))).mean(dim=2)


def layer_statistics(layers: Sequence[Tensor]) -> Tensor:
    """Per channel of each (B, T, P, D) layer: the patches' mean, spread and speed. (B, 3·L·D)."""
    parts = []
    for layer in layers:
        tokens = layer.float()
        mean = tokens.mean(dim=2, keepdim=True)
        spread = ((tokens - mean).square().mean(dim=2) + 1e-12).sqrt()
        parts += [mean.squeeze(2), spread, tokens.diff(dim=1).abs().mean(dim=2)]
    return torch.cat([part.mean(dim=1) for part in parts], dim=-1)


def neuron_statistics(layers: Sequence[Tensor]) -> Tensor:
    """Per neuron of each (B, T, P, N) layer: its strength, and how restless it is. (B, 2·L·N).

    Restlessness is a neuron's change from frame to frame, for its strength, against that of the
    layer's other neurons. It says what kind of thing changes, and not how much moves. Both are
    logarithms.
    """
    parts = []
    for layer in layers:
        strength, change = _magnitude(layer), _magnitude(layer[:, 1:] - layer[:, :-1])
        restless = (change / (strength + 1e-4) + _AT_REST).log()
        parts += [(strength + 1e-3).log(), restless - restless.mean(dim=-1, keepdim=True)]
    return torch.cat(parts, dim=-1)


def _magnitude(values: Tensor) -> Tensor:
    """The root mean square over the patches, averaged over time."""
    squares = (values * values).sum(dim=2)  # `mean` would first copy it all to float32
    return (squares.float() / values.shape[2] + 1e-12).sqrt().mean(dim=1)


class LayerStream(nn.Module):
    """Layer statistics as an addition to V-PVP's feature. It starts at zero."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(size, eps=1e-8, affine=False)
        self.proj = nn.Linear(size, VPVP.width, bias=False)
        nn.init.zeros_(self.proj.weight)

    def forward(self, statistics: Tensor) -> Tensor:
        if self.training:  # a plain mean at first, so that nothing stays of the initial values
            self.norm.momentum = max(0.05, 1 / (int(self.norm.num_batches_tracked or 0) + 1))
        # Scaled to unit length, so that one learning rate suits any number of statistics.
        return self.proj(self.norm(statistics) * statistics.shape[-1] ** -0.5)
