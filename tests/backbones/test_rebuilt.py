"""The networks written here, against what their authors' code gave for the same seeded weights.

DeMamba and NPR: github.com/DMOSCAR-98/G2VD at 851c6ec.
UniFormerV2: github.com/OpenGVLab/UniFormerV2 at 722a434.
"""

import hashlib

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cfi.base.errors import CfiError
from cfi.models.backbones import load_backbone
from cfi.models.backbones.rebuilt.demamba import scan_sequences
from cfi.models.backbones.rebuilt.mamba import MambaBlock, selective_scan
from cfi.models.backbones.rebuilt.uniformer import FILE
from support.backbones import FRAMES, fill, random_clips, seeded, uniformer_shapes

CLIPS = random_clips(FRAMES)
MIXER = {
    "in_proj.weight": (128, 32),
    "conv1d.weight": (64, 1, 4),
    "conv1d.bias": (64,),
    "A_log": (64, 16),
    "A_b_log": (64, 16),
    "D": (64,),
    "D_b": (64,),
    **{f"x_proj{scan}.weight": (34, 64) for scan in ("", "_b")},
    **{f"dt_proj{scan}.weight": (64, 2) for scan in ("", "_b")},
    **{f"dt_proj{scan}.bias": (64,) for scan in ("", "_b")},
    "out_proj.weight": (32, 64),
}


def assert_values(tensor, expected):
    flat = tensor.flatten()
    assert [*flat[:: len(flat) // 4 + 1].tolist(), flat[-1].item()] == pytest.approx(
        expected, abs=1e-4
    )


def shapes_of(state):
    return {key: tuple(value.shape) for key, value in state.items()}


def digest(shapes):
    return len(shapes), hashlib.sha256(repr(sorted(shapes.items())).encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("name", "sequences", "expected"),
    [
        ("demamba-clip", 4, [0.8463, -0.05277, 0.02867, -0.44363, -1.12685]),
        ("demamba-xclip", 16, [0.37424, -0.04937, -0.31144, -0.02261, -0.16197]),
    ],
)
def test_demamba(tiny, name, sequences, expected):
    backbone = tiny(name)
    shapes = {f"mamba.mixer.{key}": shape for key, shape in MIXER.items()} | {
        "mamba.norm.weight": (32,),
        "global_norm.weight": (32,),
        "global_norm.bias": (32,),
        "mamba_norm.weight": (sequences * 32,),
        "mamba_norm.bias": (sequences * 32,),
        "feature_projection.weight": (512, (sequences + 1) * 32),
        "feature_projection.bias": (512,),
    }
    tower = backbone.model.vision_model.state_dict(prefix="model.vision_model.")
    backbone.load_state_dict(tower | {key: seeded(key, shape) for key, shape in shapes.items()})
    assert_values(backbone(CLIPS).pooled, expected)


@given(frames=st.integers(1, 9), zone=st.integers(1, 2), blocks=st.integers(1, 7))
def test_demamba_scans_every_token_of_a_clip_once(frames, zone, blocks):
    count = frames * (zone * blocks) ** 2
    sequences = scan_sequences(torch.arange(2 * count).view(2, frames, -1, 1), zone)
    assert sequences.shape == (2 * blocks**2, zone**2 * frames, 1)
    assert torch.equal(sequences.view(2, -1).sort().values, torch.arange(2 * count).view(2, -1))


@pytest.mark.parametrize("zone", [1, 2])
def test_quirk_a_sequence_holds_at_most_two_frames(zone):
    frame_of_token = torch.arange(8).view(1, 8, 1, 1).expand(1, 8, 196, 1)
    assert max(len(run.unique()) for run in scan_sequences(frame_of_token, zone)) == 2


def test_quirk_neither_scan_runs_backwards():
    mixer = fill(MambaBlock(8)).mixer
    sequences = seeded("sequences", (2, 6, 8))
    changed = sequences.clone()
    changed[:, -1] += 1

    assert not torch.allclose(mixer(changed), mixer(sequences))
    # With its own output shut, the last input counts only if an earlier position sees it.
    mixer.in_proj.register_forward_hook(lambda _, __, out: shut_last_gate(out))
    torch.testing.assert_close(mixer(changed), mixer(sequences))


def shut_last_gate(projected):
    projected[:, -1, projected.shape[-1] // 2 :] = 0


def test_the_scan_has_the_right_gradient():
    shapes = {"x": (2, 3, 4), "step": (2, 3, 4), "A": (4, 2), "B": (2, 3, 2), "C": (2, 3, 2)}
    inputs = [seeded(*item).double().requires_grad_() for item in shapes.items()]
    assert torch.autograd.gradcheck(selective_scan, inputs)


def test_uniformerv2(own_copy):
    assert digest(uniformer_shapes(768, 16, 224, depth=12, gathers=4)) == (219, "fb80b9d3aa58065a")
    state = {f"backbone.{k}": seeded(k, shape) for k, shape in uniformer_shapes(depth=3).items()}
    torch.save(state, own_copy("uniformerv2") / FILE)
    tokens, pooled, _ = load_backbone("uniformerv2")(CLIPS)
    assert_values(tokens, [1.27733, -2.54462, -0.19804, 0.61384, 0.86771])
    assert_values(pooled, [0.27058, 1.0658, 0.58207, -0.03058, -0.71199])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("backbone.transformer.balance"), "1 missing"),
        (lambda state: state.pop("backbone.conv1.weight"), "1 missing"),
        (lambda state: state.update({"backbone.lmhra1.bias": torch.ones(1)}), "1 unexpected"),
    ],
)
def test_uniformerv2_loads_strictly(own_copy, change, message):
    path = own_copy("uniformerv2") / FILE
    state = torch.load(path)
    change(state)
    torch.save(state, path)
    with pytest.raises(CfiError, match=message):
        load_backbone("uniformerv2")


def test_npr(tiny):
    backbone = fill(tiny("npr"))
    assert digest(shapes_of(backbone.state_dict())) == (144, "c56214778d4a03b3")
    tokens, pooled, layers = backbone(CLIPS)
    assert (backbone.has_tokens, tokens, layers, pooled.shape) == (False, None, (), (2, 512))
    assert_values(pooled, [1.3276, 0.67673, 1.95572, 0.09638, 2.78659])
