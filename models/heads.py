"""From a clip's feature to logits."""

from itertools import pairwise
from typing import NamedTuple

from torch import Tensor, nn

_DROPOUT = 0.3


class Output(NamedTuple):
    logit: Tensor  # (B,): high means generated
    causal: Tensor  # (B, D): the feature that the logit is read from
    noncausal_logit: Tensor | None = None
    noncausal: Tensor | None = None
    parts: tuple[Tensor, Tensor] | None = None  # where `logit` joins a probe's and the head's


class SingleHead(nn.Module):
    def __init__(self, dim: int, *, dropout: float = _DROPOUT) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.fc = nn.Linear(dim, 1)

    def forward(self, feature: Tensor) -> Output:
        return Output(self.fc(self.dropout(feature)).squeeze(-1), feature)


class _Branch(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for a, b in pairwise([dim, dim // 2, dim // 2, dim // 2]):
            layers += [nn.Linear(a, b), nn.LayerNorm(b), nn.ReLU(), nn.Dropout(_DROPOUT)]
        self.mlp = nn.Sequential(*layers, nn.Linear(dim // 2, dim))
        self.fc = nn.Linear(dim, 1)

    def forward(self, feature: Tensor) -> tuple[Tensor, Tensor]:
        own = self.mlp(feature)
        return self.fc(own).squeeze(-1), own


class DualHead(nn.Module):
    """G2VD's causal and non-causal branches. Only the causal one scores."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.causal = _Branch(dim)
        self.noncausal = _Branch(dim)

    def forward(self, feature: Tensor) -> Output:
        return Output(*self.causal(feature), *self.noncausal(feature))
