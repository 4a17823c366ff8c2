"""G2VD's objective."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from cfi.models.heads import Output
from cfi.models.independence import hsic
from cfi.settings import LossSettings
from cfi.shards.store import Role


def hsic_weight(settings: LossSettings, epoch: int) -> float:
    """`epoch` counts from the first one with the dual head."""
    start, epochs = min(settings.hsic_start, settings.hsic), settings.hsic_warmup_epochs
    return start + (settings.hsic - start) * (min(1, epoch / epochs) if epochs else 1)


def detection_loss(
    output: Output, roles: Sequence[Role], settings: LossSettings, *, epoch: int
) -> Tensor:
    """A counterfactual is generated to the causal branch, and real to the non-causal one."""
    generated = output.logit.new_tensor([role == "generated" for role in roles])
    counterfactual = output.logit.new_tensor([role == "counterfactual" for role in roles])
    weights = 1 + (settings.counterfactual - 1) * counterfactual
    # A probe and the head each answer for themselves, or the head would learn only the remainder.
    causal = sum(
        cross_entropy(logit, generated + counterfactual, weights, reduction="sum")
        for logit in output.parts or [output.logit]
    )
    loss = settings.causal * causal / weights.sum()
    if output.noncausal_logit is None or output.noncausal is None:
        return loss
    return (
        loss
        + settings.noncausal * cross_entropy(output.noncausal_logit, generated)
        + hsic_weight(settings, epoch) * hsic(output.causal, output.noncausal)
    )
