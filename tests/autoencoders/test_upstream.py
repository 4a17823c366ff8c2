"""The models written here against their authors' own.

upstream.json records what the authors' code gave: the layout of the full-size state dict, and
output values by flat index, for the weights of `seeded_fill` and the clip of `seeded`.
"""

import json
from pathlib import Path

import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from skimage import data

from cfi.models.autoencoders import AUTOENCODERS, load_autoencoder
from cfi.models.autoencoders.registry import DiffusersSpec
from cfi.models.autoencoders.videovaeplus.attention import Text, TextWidths
from cfi.models.autoencoders.videovaeplus.captions import clean
from cfi.models.autoencoders.videovaeplus.network import VideoVaePlus
from support.autoencoders import layout, save_state, seeded, seeded_fill, skeleton

CPU = torch.device("cpu")
UPSTREAM = json.loads(Path(__file__).with_name("upstream.json").read_text())
OURS = [name for name, spec in AUTOENCODERS.items() if not isinstance(spec, DiffusersSpec)]


def assert_matches(output, name, tolerance):
    expected = {int(index): value for index, value in UPSTREAM[name]["values"].items()}
    found = {index: output.flatten()[index].item() for index in expected}
    assert found == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("name", OURS)
def test_keys_and_shapes(name):
    assert layout(skeleton(name, tiny=False)) == UPSTREAM[name]["layout"]


@pytest.mark.parametrize("name", [name for name in OURS if name.startswith("tae")])
def test_tiny_autoencoder_output(name, weights):
    save_state(name, seeded_fill(skeleton(name, tiny=False)), weights)
    model = load_autoencoder(name, device=CPU, dtype=torch.float32)
    assert_matches(model(seeded("clip", *UPSTREAM[name]["clip"])), name, 3e-5)
    for file in weights.iterdir():  # up to 120 MB, which pytest would keep
        file.unlink()


@pytest.mark.parametrize("name", [name for name in OURS if name.startswith("videovaeplus")])
@torch.no_grad()
def test_videovaeplus_output_at_reduced_width(name):
    spec, text = AUTOENCODERS[name], None
    if spec.captions:
        mask = torch.arange(100) < torch.tensor([[5], [60]])
        text = Text(2 * seeded("tokens", 2, 100, 1024) - 1, mask)
    with torch.device("meta"):
        widths = (32, 32, 64, 64), (32, 64, 128), TextWidths() if text else None
        network = VideoVaePlus(spec.latent_channels, *widths)
    network.load_state_dict(seeded_fill(network.state_dict()), assign=True)
    pixels = 2 * seeded("clip", *UPSTREAM[name]["clip"]).transpose(1, 2) - 1
    assert_matches((network(pixels, text).transpose(1, 2) + 1) / 2, name, 2e-4)


@pytest.mark.parametrize(
    ("caption", "cleaned"),
    [
        ("A well-dressed dog runs, then barks!", "a well-dressed dog runs, then barks!"),
        (
            "Two people (a man & a woman) walk... see https://a.com/x",
            "two people a man a woman walk see",
        ),
        (" A “red” car — fast", 'a "red" car - fast'),
    ],
)
def test_caption_cleaning(caption, cleaned):
    assert clean(caption) == cleaned


def assert_reconstructs_a_pan(name, dtype):
    """Each output frame is close to its own input frame, and to no other."""
    photo = torch.from_numpy(data.astronaut()).permute(2, 0, 1) / 255
    clip = torch.stack([photo[:, 60:130, left : left + 60] for left in (180, 190)])
    output = load_autoencoder(name, device=CPU, dtype=dtype)(clip[None])[0]
    psnr = -10 * (output[:, None] - clip).square().mean((2, 3, 4)).log10()
    assert torch.equal(psnr > 18, torch.eye(2, dtype=torch.bool)), psnr


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_real_taef2(dtype, shared, monkeypatch):
    monkeypatch.setenv("CFI_WEIGHTS", str(shared / "weights"))
    assert_reconstructs_a_pan("taef2", dtype)


def test_real_sd_vae():
    spec = AUTOENCODERS["sd-vae-ft-mse"]
    file = try_to_load_from_cache(
        spec.weights, "diffusion_pytorch_model.safetensors", revision=spec.revision
    )
    if not isinstance(file, str):
        pytest.skip("sd-vae-ft-mse is not in the Hugging Face cache")
    assert_reconstructs_a_pan(str(Path(file).parent), torch.float32)
