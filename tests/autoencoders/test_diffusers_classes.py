"""The ways in which single diffusers classes go wrong unless they are handled."""

import pytest
import torch

from cfi.models.autoencoders.diffusers_vaes.adapters import CLASSES
from cfi.models.autoencoders.diffusers_vaes.tuning import tune
from support.autoencoders import TINY_CLASSES, seeded


def test_every_class_is_tested():
    assert CLASSES.keys() == TINY_CLASSES.keys()


@pytest.mark.parametrize(("name", "frames"), [("sd-vae-ft-mse", 1), ("wan2.1", 5), ("ltx-2", 9)])
def test_the_round_trip_is_the_unscaled_mode(name, frames, tiny):
    model, clips = tiny(name), seeded("clips", 1, frames, 3, 64, 64)
    pixels = (2 * clips - 1).transpose(1, 2).squeeze(2)
    decoded = model.network.decode(model.network.encode(pixels).latent_dist.mode()).sample
    expected = (decoded.reshape(1, 3, frames, 64, 64).transpose(1, 2) + 1) / 2
    torch.testing.assert_close(model(clips), expected.clamp(0, 1), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("name", "black", "white"),
    [
        ("cogvideox", [-1.0] * 3, [1.0] * 3),
        ("kandinsky6-sr", [-1.0] * 3, [127 / 128] * 3),
        ("minimax-h3", [-2.1179, -2.0357, -1.8044], [2.2489, 2.4286, 2.64]),
    ],
)
def test_pixels_enter_and_leave_in_the_range_of_the_class(name, black, white, tiny):
    model, seen = tiny(name), []
    model.reconstruct = lambda pixels: seen.append(pixels) or pixels
    clips = torch.tensor([0.0, 1.0, 0.3]).view(1, 3, 1, 1, 1).expand(1, 3, 3, 4, 4)
    torch.testing.assert_close(model(clips), clips)
    assert seen[0][0, :2, :, 0, 0].flatten().tolist() == pytest.approx(black + white, abs=1e-4)


def test_allegro_leaves_no_part_outside_its_tiles_blank(tiny):
    output = tiny("allegro", torch.bfloat16)(seeded("clips", 1, 25, 3, 130, 20))
    blank = output == 0.5
    assert not blank.all(-1).any()


def test_magvit_works_again_after_a_failure(tiny):
    model, clips = tiny("easyanimate"), seeded("clips", 1, 5, 3, 16, 16)
    before = model(clips)
    failure = model.network.decoder.conv_out.register_forward_hook(lambda *_: 1 / 0)
    with failure, pytest.raises(ZeroDivisionError):
        model(clips)
    assert torch.equal(model(clips), before)


@pytest.mark.parametrize(("name", "blocks"), [("LTXVideo", 5), ("LTX2Video", 4)])
def test_ltx_with_a_timestep_and_injected_noise_is_repeatable(name, blocks, tiny):
    config = {"timestep_conditioning": True, "decoder_inject_noise": (True,) * blocks}
    model, clips = tiny(f"AutoencoderKL{name}", **config), seeded("clips", 1, 2, 3, 8, 8)
    noiseless = model(clips)
    for key, parameter in model.named_parameters():
        if "per_channel_scale" in key:
            parameter.fill_(1)
    state = torch.get_rng_state()
    assert torch.equal(model(clips), model(clips))
    assert not torch.equal(model(clips), noiseless)
    assert torch.equal(torch.get_rng_state(), state)


def test_hunyuanvideo_is_not_cut_into_tiles(tiny):
    model, lengths = tiny("hunyuanvideo"), []
    for half in (model.network.encoder, model.network.decoder):
        half.register_forward_pre_hook(lambda _, args: lengths.append(args[0].shape[2]))
    model(seeded("clips", 1, 25, 3, 8, 8))
    assert lengths == [25, 7]


def test_precision_follows_the_wish_where_it_can(tiny):
    assert tiny("wan2.1", torch.bfloat16).dtype == torch.bfloat16
    assert tiny("cosmos", torch.bfloat16).dtype == torch.float32
    pinned = tiny("minimax-h3", torch.bfloat16).network
    assert pinned.quant_conv.weight.dtype == torch.float32
    assert pinned.post_quant_conv.weight.dtype == torch.bfloat16


def test_the_size_rule_follows_the_depth_of_an_image_vae(tiny):
    blocks = {
        "down_block_types": ("DownEncoderBlock2D",) * 5,
        "up_block_types": ("UpDecoderBlock2D",) * 5,
    }
    model = tiny("AutoencoderKL", block_out_channels=(8,) * 5, **blocks)
    assert model(seeded("clips", 1, 1, 3, 40, 40)).shape == (1, 1, 3, 40, 40)


@pytest.mark.parametrize("name", ["sd-vae-ft-mse", "taef2", "taehv"])
def test_the_cpu_gets_single_channels_last_frames(name, tiny):
    model, seen = tiny(name, torch.bfloat16), set()
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.register_forward_hook(lambda _, __, y: seen.add((len(y), y.dtype, y.stride(1))))
    model(seeded("clips", 2, 3, 3, 16, 16))
    assert seen == {(1, torch.bfloat16, 1)}


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (7, 4)])
def test_the_tuned_upsampler_is_the_same_function(shape):
    from diffusers.models.upsampling import Upsample2D

    torch.manual_seed(0)
    network = torch.nn.Sequential(Upsample2D(4, use_conv=True, out_channels=6))
    hidden = torch.randn(2, 4, *shape)
    expected = network(hidden)
    assert type(tune(network)[0]) is not Upsample2D
    torch.testing.assert_close(network(hidden), expected)
