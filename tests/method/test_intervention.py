from collections import Counter

import pytest
import torch

import cfi
from cfi.intervention import pool
from support.jobs import settings


def test_the_pool_is_drawn_by_weight_and_the_strengths_within_their_ranges():
    own = settings("vae.pool=[a,b]", "vae.weights=[3,1]", "fusion.blend=[0.1,0.2]")
    recipes = [cfi.Intervention(own).draw(seed) for seed in range(1000)]
    assert Counter(recipe.vae for recipe in recipes)["a"] == pytest.approx(750, abs=40)
    assert all(0.1 <= r.blend <= 0.2 and 0 <= r.high_fraction <= 0.5 for r in recipes)


def test_it_drops_into_a_model_without_adding_to_it(tiny):
    module = cfi.Intervention(settings())
    clips = torch.randint(256, (2, 3, 3, 20, 28), dtype=torch.uint8)
    made = module(clips, seed=1)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(module(clips, seed=1), made)
    assert (made.shape, made.dtype) == (clips.shape, torch.uint8)
    assert torch.equal((module(clips[0] / 255, seed=1) * 255).round().byte(), made[0])
    assert not module.state_dict()


@pytest.mark.parametrize(("room", "loads"), [(1, "abacba"), (2, "abcba"), (3, "abc")])
def test_a_pool_larger_than_memory_drops_the_least_recently_used(monkeypatch, room, loads):
    loaded = []

    def load(name, **_):
        loaded.append(name)
        return torch.nn.Linear(256, 1, bias=False)  # one KiB

    monkeypatch.setattr(pool, "load_autoencoder", load)
    members = pool.VaePool(memory_gb=room / 2**20, precision="float32")
    for name in "abacba":
        members.get(name, torch.device("cpu"))
    assert "".join(loaded) == loads
