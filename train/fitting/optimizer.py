"""AdamW for a detector, and its state as plain tensors."""

from typing import Any

from torch import Tensor
from torch.nn import Parameter
from torch.optim import AdamW, Optimizer

from cfi.models.detector import Detector
from cfi.settings import Settings


def make_optimizer(
    detector: Detector, settings: Settings, *, backbone: bool, warmed: bool
) -> Optimizer:
    """Weights that start from random values learn at `train.lr`, or a tenth once `warmed` up."""
    train = settings.train
    fresh = list(detector.classifier.parameters())
    pretrained: list[Parameter] = []
    for name, parameter in detector.backbone.named_parameters():
        if backbone and parameter.requires_grad:
            (pretrained if name.startswith("model.") else fresh).append(parameter)
    gentle = train.lora_lr if settings.adaptation == "lora" else train.full_lr
    groups = [
        {"params": parameters, "lr": rate, "initial_lr": rate}
        for parameters, rate in ((fresh, train.lr / (10 if warmed else 1)), (pretrained, gentle))
        if parameters
    ]
    return AdamW(groups, weight_decay=train.weight_decay, fused=True)


def scale_rate(optimizer: Optimizer, factor: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group["initial_lr"] * factor


def changing_tensors(detector: Detector) -> dict[str, Tensor]:
    """The live tensors that training can change: trainable weights, and buffers."""
    frozen = {name for name, p in detector.named_parameters() if not p.requires_grad}
    return {key: tensor for key, tensor in detector.state_dict().items() if key not in frozen}


def optimizer_tensors(optimizer: Optimizer) -> dict[str, Tensor]:
    state = optimizer.state_dict()["state"]
    return {f"{index}.{name}": t for index, named in state.items() for name, t in named.items()}


def load_optimizer(optimizer: Optimizer, tensors: dict[str, Tensor]) -> None:
    state: dict[int, dict[str, Any]] = {}
    for key, tensor in tensors.items():
        index, _, name = key.partition(".")
        state.setdefault(int(index), {})[name] = tensor
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
