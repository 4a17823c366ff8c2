"""The contract of `Autoencoder.forward`, for every model."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from cfi.models.autoencoders import AUTOENCODERS, Autoencoder
from cfi.models.autoencoders.base import Lengths, ShapeRule, multiples
from support.autoencoders import EVERY_MODEL, seeded

lengths = st.builds(Lengths, st.integers(1, 24), st.integers(1, 17))
ONE_AT_A_TIME = ("allegro", "hunyuanvideo1.5")  # these fail on a batch
sizes = st.integers(1, 40)


class Stand(Autoencoder):
    """Applies a function in place of a network."""

    def __init__(self, function=lambda clips: clips, rule=None):
        super().__init__(nn.Linear(1, 1), rule or ShapeRule.square(multiples(1), 1), torch.float32)
        self.function = function

    def round_trip(self, clips, captions):
        return self.function(clips)


@given(lengths, st.integers(1, 200))
def test_padding_goes_to_the_nearest_valid_length(rule, length):
    valid = range(rule.first, 300, rule.step)
    assert rule.at_least(length) == min(n for n in valid if n >= length)


@given(st.builds(ShapeRule, lengths, lengths, lengths), sizes, sizes, sizes, st.booleans())
def test_padding_and_cropping_cancel(rule, frames, height, width, per_frame):
    clips = seeded("clips", 2, frames, 3, height, width)
    model = Stand(rule=rule)
    model.per_frame = per_frame
    assert torch.equal(model(clips), clips)
    assert torch.equal(rule.pad(clips)[:, -1, :, -1, -1], clips[:, -1, :, -1, -1])


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_any_clip_comes_back_in_shape_range_and_repeatably(name, tiny):
    state = torch.get_rng_state()
    model = tiny(name, torch.bfloat16).train()
    assert not any(module.training for module in model.modules())
    assert not any(parameter.requires_grad for parameter in model.parameters())
    for shape in [(1, 1, 3, 1, 1), (1, 6, 3, 19, 70)]:
        clips = seeded("clips", *shape).requires_grad_()
        output = model(clips)
        assert (output.shape, output.dtype, output.requires_grad) == (shape, torch.float32, False)
        assert ((output >= 0) & (output <= 1)).all()
    assert output.std() > 0
    assert torch.equal(clips, seeded("clips", *shape))
    assert torch.equal(model.to("cpu")(clips), output)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("name", [name for name in EVERY_MODEL if name not in ONE_AT_A_TIME])
def test_a_batch_as_on_a_gpu_gives_what_single_clips_give(name, tiny, monkeypatch):
    model, clips = tiny(name), seeded("clips", 3, 3, 3, 16, 16)
    captions = ["a cat", "", "a dog runs"]
    alone = model(clips, captions)
    monkeypatch.setattr(model, "_batch_size", lambda clips: 2)
    torch.testing.assert_close(model(clips, captions), alone, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "frames", "batch"),
    [("sd-vae-ft-mse", 1, 41), ("wan2.1", 8, 4), *((name, 1, 1) for name in ONE_AT_A_TIME)],
)
def test_an_accelerator_gets_batches_that_count_the_padding(name, frames, batch, tiny):
    model, clips = tiny(name), torch.empty(1, frames, 3, 224, 224)
    assert model._batch_size(clips) == 1
    assert model.to("meta")._batch_size(clips) == batch


@pytest.mark.parametrize("name", ["taef2", "taesdv", "taeh3", "videovaeplus_4z"])
def test_our_networks_keep_to_the_device_they_are_moved_to(name, tiny):
    model = tiny(name).to("meta")
    clips = model.rule.pad(torch.empty(1, 1, 3, 8, 8, device="meta"))
    assert model.device.type == model.round_trip(clips, [""]).device.type == "meta"


def test_a_training_loop_can_use_it_under_autocast_or_cast_it(tiny):
    model, clips = tiny("taehv"), seeded("clips", 1, 2, 3, 16, 16)
    plain = model(clips)
    with torch.autocast("cpu"):
        assert torch.equal(model(clips), plain)
    scale = torch.ones((), requires_grad=True)
    (plain * scale).sum().backward()
    assert scale.grad == plain.sum()
    torch.testing.assert_close(model.bfloat16()(clips), plain, atol=0.02, rtol=0)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_an_overflow_is_not_clamped_into_a_pixel(value):
    assert Stand(lambda clips: clips + value)(torch.zeros(1, 1, 3, 2, 2)).isnan().all()


def test_a_network_that_changes_the_length_is_caught():
    with pytest.raises(RuntimeError, match="shape rule"):
        Stand(lambda clips: clips.repeat(1, 2, 1, 1, 1))(torch.zeros(1, 2, 3, 2, 2))


@pytest.mark.parametrize(
    ("clips", "captions"),
    [
        (torch.zeros(1, 2, 3, 4, 4, dtype=torch.uint8), None),
        (torch.zeros(2, 3, 4, 4), None),
        (torch.zeros(1, 3, 8, 4, 4), None),
        (torch.zeros(2, 1, 3, 4, 4), ["one"]),
        (torch.zeros(2, 1, 3, 4, 4), "ab"),
    ],
)
def test_wrong_input_is_refused(clips, captions):
    with pytest.raises(ValueError, match="Expected"):
        Stand()(clips, captions)


def test_no_clips_give_no_clips():
    assert Stand()(torch.zeros(0, 2, 3, 4, 4)).shape == (0, 2, 3, 4, 4)


@pytest.mark.parametrize("name", [name for name in AUTOENCODERS if "videovaeplus" in name])
def test_only_conditioned_models_read_captions(name, tiny):
    model, clips = tiny(name), seeded("clips", 1, 4, 3, 16, 16)
    cat = model(clips, ["a cat"])
    assert torch.equal(model(clips, [" <b>A</b>  Cat https://example.com"]), cat)
    assert torch.equal(model(clips), model(clips, [""]))
    assert torch.equal(model(clips, ["a dog " * 200]), cat) != name.endswith("cap")
