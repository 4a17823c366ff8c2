"""Frame t out is frame t in.

Random weights reconstruct nothing, but they still show which frames can reach which. Changing the
last frame of a clip must first show at the start of the group of frames that shares its latent. A
shift by kept warm-up frames, by padding in front or by a wrong frame rule moves that point.
"""

import pytest
import torch
from torch import nn

from cfi.models.autoencoders.base import Lengths, ShapeRule
from support.autoencoders import EVERY_MODEL, seeded

CONVOLUTIONS = (nn.Conv3d, nn.ConvTranspose3d)
LENGTHS = (1, 2, 3, 4, 5, 6, 8, 9, 10, 13, 16, 18, 21, 26, 35)


def itself(frame):
    return frame


def causal(factor):
    """Frame 0 has a latent of its own, and then each `factor` frames share one."""
    return lambda frame: max(0, frame - (frame - 1) % factor)


def looking_ahead(factor):
    """TAEHV's latent k is made from the frames from k·factor on, and shows those up to it."""
    return lambda frame: causal(factor)(frame - frame % factor)


def in_chunks_of_17(frame):
    return frame - frame % 17 + causal(4)(frame % 17)


FIRST_AFFECTED = {
    name: rule
    for rule, names in [
        (itself, "sd-vae-ft-mse taesd dc-ae AutoencoderKLFlux2 taef2 taesdv svd"),
        (causal(4), "wan2.1 wan2.2 cogvideox hunyuanvideo hunyuanvideo1.5"),
        (causal(4), "easyanimate kvae kandinsky6-sr"),
        (causal(6), "mochi"),
        (causal(8), "ltx-video ltx-2 cosmos"),
        (in_chunks_of_17, "minimax-h3 taeh3"),
        (looking_ahead(4), "taehv taehv1_5 taehv1_5_super taecvx taeos1_3"),
        (looking_ahead(4), "taew2_1 taew2_2 taew2_2_super"),
        (looking_ahead(8), "taeltx_2 taeltx2_3 taeltx2_3_wide"),
        (lambda frame: frame - frame % 4, "allegro"),
        # Its decoder interpolates linearly between latents, which reaches three frames back.
        (lambda frame: max(min(frame, 1), causal(4)(frame) - 3), "AutoencoderVidTok"),
        # With only their middle taps, its strided convolutions pass every fourth frame.
        (lambda frame: frame + -frame % 4, "videovaeplus_4z videovaeplus_4zcap"),
        (lambda frame: frame + -frame % 4, "videovaeplus_16z videovaeplus_16zcap"),
    ]
    for name in names.split()
}


def load_local(name, tiny):
    """The model without the paths by which every frame reaches every other. No frame moves."""
    if name == "ltx-video":
        model = tiny("AutoencoderKLLTXVideo", decoder_causal=True)
    else:
        model = tiny(name)
    if name == "allegro":  # tiles as long as the real ones, but narrow enough to be quick
        vae = model.network
        vae.kernel, vae.stride = (vae.kernel[0], 16, 16), (vae.stride[0], 8, 8)
        model.rule = ShapeRule.square(model.rule.frames, 8)
    two_sided = name.startswith(("svd", "allegro", "videovaeplus"))
    for path, module in model.named_modules():
        if isinstance(module, nn.GroupNorm):
            module.forward = itself
        elif path.endswith("attn_1_tmp.proj_out"):
            module.weight.zero_()
        elif two_sided and isinstance(module, CONVOLUTIONS) and module.kernel_size[0] == 3:
            module.weight[:, :, ::2] = 0
    return model


def first_affected(model, length):
    """The first output frame that depends on the last input frame; `length` if none does."""
    clip = seeded("clip", 1, length, 3, 8, 8)
    changed = torch.cat([clip[:, :-1], 1 - clip[:, -1:]], 1)
    differs = (model(clip) != model(changed))[0].flatten(1).any(1)
    return [*differs.tolist(), True].index(True)


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_a_frame_first_shows_where_its_latent_begins(name, tiny):
    model = load_local(name, tiny)
    expected = {n: min(n, FIRST_AFFECTED[name](n - 1)) for n in LENGTHS}
    assert {n: first_affected(model, n) for n in LENGTHS} == expected


def test_the_check_sees_a_shift_that_leaves_the_shape_intact(tiny):
    """CogVideoX at 4k + 1 frames, cropped at the end, is three frames late."""
    model = load_local("cogvideox", tiny)
    model.rule = ShapeRule.square(Lengths(1, 4), 8)
    whole = model.round_trip
    model.round_trip = lambda clips, captions: whole(clips, captions)[:, : clips.shape[1]]
    assert first_affected(model, 13) == FIRST_AFFECTED["cogvideox"](12) + 3
