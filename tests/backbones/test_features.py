"""The promises that every backbone makes."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from cfi.base.errors import CfiError
from cfi.models.backbones.attention import attend
from support.backbones import FRAMES, ONE_OF_EACH, PATCH, PRETRAINED, SIZE, random_clips


@pytest.mark.parametrize("name", PRETRAINED)
def test_features_have_the_stated_shapes(tiny, name):
    backbone = tiny(name)
    tokens, pooled, layers = backbone(random_clips(FRAMES), layers=[2, 1])
    assert backbone.has_tokens and backbone.depth == 2
    assert tokens.shape == (2, backbone.steps, (SIZE // PATCH) ** 2, backbone.dim)
    assert pooled.shape == (2, backbone.pooled_dim)
    assert torch.equal(layers[0], tokens)
    assert layers[1].shape == tokens.shape and not torch.equal(layers[1], tokens)


@pytest.mark.parametrize("name", PRETRAINED)
def test_a_patch_becomes_the_token_at_its_time_and_place(tiny, name):
    backbone = tiny(name)
    for block in backbone.blocks:  # with no weights, a block passes its input on
        for parameter in block.parameters():
            parameter.zero_()
    clips = random_clips(FRAMES)
    changed = clips.clone()
    changed[1, -1, :, PATCH : 2 * PATCH, 2 * PATCH : 3 * PATCH] = 0
    moved = (backbone(changed).tokens != backbone(clips).tokens).any(-1)
    assert moved.nonzero().tolist() == [[1, backbone.steps - 1, 1 * (SIZE // PATCH) + 2]]


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_clip_does_not_depend_on_its_batch(tiny, name):
    backbone, clips = tiny(name), random_clips(FRAMES, batch=3)
    torch.testing.assert_close(backbone(clips[1:2]).pooled, backbone(clips).pooled[1:2])


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_bfloat16_is_close_repeatable_and_gives_float32(tiny, name):
    backbone, clips = tiny(name), random_clips(FRAMES)
    exact = backbone(clips)
    with torch.autocast("cpu", torch.bfloat16):
        first, second = backbone(clips), backbone(clips)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, exact, rtol=0.05, atol=0.15)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_every_tensor_follows_the_module_to_its_device(tiny, name):
    backbone = tiny(name).to("meta")
    if name == "qwen3-vl":  # its positions depend on values, which this device does not have
        assert all(x.is_meta for x in (*backbone.parameters(), *backbone.buffers()))
    else:
        assert backbone(random_clips(FRAMES).to("meta")).pooled.is_meta


@pytest.mark.parametrize(
    ("name", "clips"),
    [
        ("xclip", random_clips(2 * FRAMES)),  # would attend within halves of the clip
        ("timesformer", random_clips(2 * FRAMES)),  # would group the wrong tokens
        ("vjepa2", random_clips(FRAMES + 1)),  # would drop the last frame
        ("dinov2-small", random_clips(FRAMES, size=2 * SIZE)),
        ("dinov2-small", random_clips(FRAMES)[0]),
        ("dinov2-small", random_clips(FRAMES).byte()),
    ],
)
def test_clips_that_would_give_wrong_features_are_refused(tiny, name, clips):
    with pytest.raises(CfiError, match=r"Give floats in \[0, 1\] of shape \(B, 4, 3, 32, 32\)"):
        tiny(name)(clips)


@pytest.mark.parametrize(("name", "layer"), [("vit", 0), ("vit", 3), ("vit", -1), ("npr", 1)])
def test_a_block_that_does_not_exist_is_refused(tiny, name, layer):
    with pytest.raises(CfiError, match=f"no block {layer}"):
        tiny(name)(random_clips(FRAMES), [layer])


@given(batch=st.integers(1, 5), queries=st.integers(1, 9), keys=st.integers(1, 9))
def test_bfloat16_attention_stays_accurate_when_the_keys_share_an_offset(batch, queries, keys):
    generator = torch.Generator().manual_seed(0)
    query, key, value = (
        (torch.randn(batch, 2, length, 16, generator=generator) + offset).bfloat16()
        for length, offset in ((queries, 0), (keys, 50), (keys, 0))
    )
    exact = F.scaled_dot_product_attention(query.float(), key.float(), value.float(), scale=0.25)
    mixed = attend(query, key, value, scale=0.25)
    torch.testing.assert_close(mixed.float(), exact.transpose(1, 2), rtol=0, atol=0.04)


@pytest.mark.parametrize("name", PRETRAINED)
def test_neurons_are_the_activations_within_an_mlp(tiny, name):
    backbone, clips = tiny(name), random_clips(FRAMES)
    found = backbone.tap(clips, [1], [1])
    (neurons,) = found.neurons
    assert neurons.shape == (*found.tokens.shape[:3], backbone.mlp_output(1).in_features)
    assert [each.shape for each in found.classes] == [(2, backbone.dim)] * bool(backbone.leading)
    backbone.mlp_output(1).weight.zero_()
    changed = backbone.tap(clips, [1], [1])
    assert torch.equal(changed.neurons[0], neurons)
    assert not torch.equal(changed.layers[0], found.layers[0])
