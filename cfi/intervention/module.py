"""The whole intervention as one module, for stored and online counterfactuals alike."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cfi.base.pixels import to_float, to_uint8
from cfi.intervention.fusion import fuse
from cfi.intervention.pool import VaePool
from cfi.models.autoencoders import locate_autoencoder
from cfi.settings import FusionSettings, Settings


@dataclass(frozen=True)
class Recipe:
    """The random choices behind one counterfactual."""

    vae: str
    high_fraction: float
    blend: float
    seed: int


def draw_strengths(fusion: FusionSettings, rng: random.Random) -> tuple[float, float]:
    """ρ and λ."""
    return rng.uniform(*fusion.high_fraction), rng.uniform(*fusion.blend)


class Intervention(nn.Module):
    """Turns real clips into counterfactuals, as `settings.vae` and `settings.fusion` say.

    It runs on the device of the clips and has no parameters, so it adds nothing to the
    checkpoints or the optimizer of a model that holds it.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or Settings()
        self._pool = VaePool(memory_gb=settings.vae.memory_gb, precision=settings.precision)

    def locate(self) -> dict[str, dict[str, str | None]]:
        """Fetch every member's weights now, not halfway through a job, and say what they are."""
        return {name: locate_autoencoder(name) for name in self.settings.vae.pool}

    def draw(self, seed: int) -> Recipe:
        rng, vae = random.Random(seed), self.settings.vae
        (name,) = rng.choices(vae.pool, vae.weights or None)
        return Recipe(name, *draw_strengths(self.settings.fusion, rng), seed)

    @torch.no_grad()
    def make(
        self, clips: Tensor, recipes: Sequence[Recipe], captions: Sequence[str] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Float counterfactuals and reconstructions of a batch whose recipes share one VAE."""
        (name,) = {recipe.vae for recipe in recipes}
        clips = to_float(clips)
        with torch.autocast(clips.device.type, enabled=False):
            reconstructions = self._pool.get(name, clips.device)(clips, captions)
            counterfactuals = fuse(
                clips,
                reconstructions,
                high_fraction=[recipe.high_fraction for recipe in recipes],
                blend=[recipe.blend for recipe in recipes],
            )
        return counterfactuals, reconstructions

    def forward(
        self, clips: Tensor, captions: Sequence[str] | None = None, *, seed: int | None = None
    ) -> Tensor:
        """Counterfactuals of (T, C, H, W) or (B, T, C, H, W) clips, with one draw for the batch.

        uint8 gives uint8, and float in [0, 1] gives float32. Without `seed`, the draw comes from
        torch's global generator.
        """
        recipe = self.draw(int(torch.randint(2**48, ())) if seed is None else seed)
        made, _ = self.make(clips.reshape(-1, *clips.shape[-4:]), [recipe], captions)
        if not made.isfinite().all():
            raise FloatingPointError(f"The VAE {recipe.vae} returned NaN. Use precision=float32.")
        return (to_uint8(made) if clips.dtype == torch.uint8 else made).reshape(clips.shape)
