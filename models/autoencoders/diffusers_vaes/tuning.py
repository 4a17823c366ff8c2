"""The same function in fewer operations."""

import torch
from torch import Tensor, nn

# Which of a 3-tap kernel's taps fall on one input pixel, at each of the four output positions.
_TAPS = ((0, 0, 1), (0, 1, 1), (1, 1, 0), (1, 0, 0))


class _Doubling(nn.Module):
    """Nearest-neighbour doubling and a 3×3 convolution, as one transposed 4×4 convolution.

    It takes 4 products for each output value and channel pair instead of 9.
    """

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        taps = torch.tensor(_TAPS, dtype=torch.float32, device=conv.weight.device)
        weight = (taps @ conv.weight.float() @ taps.T).transpose(0, 1).to(conv.weight.dtype)
        self.weight = nn.Parameter(weight.contiguous(memory_format=torch.channels_last))
        self.bias = conv.bias

    def forward(self, hidden: Tensor, *_: object) -> Tensor:
        return nn.functional.conv_transpose2d(hidden, self.weight, self.bias, stride=2, padding=1)


def tune(network: nn.Module) -> nn.Module:
    """Rewrite the 2-D blocks of a diffusers network, in place."""
    from diffusers.models.resnet import ResnetBlock2D
    from diffusers.models.upsampling import Upsample2D

    for name, module in list(network.named_modules()):
        if type(module) is Upsample2D and module.interpolate and module.norm is None:
            conv = getattr(module, "conv", None)
            if type(conv) is nn.Conv2d and (conv.kernel_size, conv.padding) == ((3, 3), (1, 1)):
                network.set_submodule(name, _Doubling(conv))
        elif type(module) is ResnetBlock2D and type(module.nonlinearity) is nn.SiLU:
            module.nonlinearity = nn.SiLU(
                inplace=module.time_emb_proj is None
            )  # on a norm's output
    return network
