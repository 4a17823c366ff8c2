"""The temporal autoencoder inside the spatial one."""

from collections.abc import Sequence

from torch import Tensor, nn

from cfi.models.autoencoders.videovaeplus import spatial, temporal
from cfi.models.autoencoders.videovaeplus.attention import Text, TextWidths


class VideoVaePlus(nn.Module):
    """(B, 3, T, H, W) in [-1, 1], with T a multiple of 4 and H and W multiples of 8."""

    def __init__(
        self,
        latent_channels: int,
        widths: Sequence[int] = (128, 256, 512, 512),
        time_widths: Sequence[int] = (128, 256, 512),
        text: TextWidths | None = None,
    ) -> None:
        super().__init__()
        self.latent_channels = latents = latent_channels
        self.encoder = spatial.Encoder(widths, 2 * latents, text)
        self.decoder = spatial.Decoder(widths, latents, text)
        self.encoder_temporal = temporal.Encoder(time_widths, latents, text)
        self.decoder_temporal = temporal.Decoder(time_widths, latents, text)
        self.quant_conv, self.post_quant_conv = (  # only the 4-channel models have them
            nn.Conv3d(width, width, 1) if latents == 4 else nn.Identity()
            for width in (2 * latents, latents)
        )

    def forward(self, x: Tensor, text: Text | None = None) -> Tensor:
        mean = slice(self.latent_channels)  # the other half of the channels is the variance
        x = self.quant_conv(self.encoder(x, text))[:, mean]
        x = self.encoder_temporal(x, text)[:, mean]
        return self.decoder(self.post_quant_conv(self.decoder_temporal(x, text)), text)
