import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cfi import fuse


def by_the_equations(x, rec, rho, lam):
    t, _, h, w = x.shape
    real, other = (torch.fft.rfftn(clip, dim=(0, 2, 3)) for clip in (x, rec))
    ft, fh, fw = torch.meshgrid(
        torch.fft.fftfreq(t), torch.fft.fftfreq(h), torch.fft.rfftfreq(w), indexing="ij"
    )
    radius = (ft**2 + fh**2 + fw**2).sqrt()[:, None].double()
    high = (radius >= radius.quantile(1 - rho)) & (rho > 0)
    spectrum = torch.polar(torch.where(high, real.abs(), other.abs()), other.angle())
    far = torch.fft.irfftn(spectrum, s=(t, h, w), dim=(0, 2, 3))
    return (lam * x + (1 - lam) * far).clamp(0, 1)


def pair(*shape, seed=0):
    return torch.rand(2, *shape, generator=torch.Generator().manual_seed(seed))


shares = st.integers(0, 64).map(lambda n: n / 64)


@given(
    st.integers(1, 9), st.integers(2, 17), st.integers(2, 17), shares, shares, st.integers(0, 99)
)
def test_matches_the_equations(t, h, w, rho, lam, seed):
    x, rec = pair(t, 3, h, w, seed=seed)
    fused = fuse(x, rec, high_fraction=rho, blend=lam)
    torch.testing.assert_close(fused, by_the_equations(x, rec, rho, lam), atol=2e-5, rtol=0)


@pytest.mark.parametrize("level", [0.0, 0.5])
def test_a_flat_reconstruction_has_phase_zero(level):
    x, _ = pair(4, 3, 8, 8)
    rec = torch.full_like(x, level)
    fused = fuse(x, rec, high_fraction=0.25, blend=0)
    torch.testing.assert_close(fused, by_the_equations(x, rec, 0.25, 0), atol=1e-5, rtol=0)


def test_each_clip_of_a_batch_has_its_own_strengths():
    x, rec = pair(3, 4, 3, 8, 10)
    fused = fuse(x, rec, high_fraction=torch.tensor([0, 0.25, 0.5]), blend=[0, 1, 0.25])
    assert torch.equal(fused[0], rec[0])
    assert torch.equal(fused[1], x[1])
    assert torch.equal(fused[2], fuse(x[2], rec[2], high_fraction=0.5, blend=0.25))


def test_other_types_are_fused_in_float32():
    x, rec = (pair(4, 3, 8, 8) * 255).byte()
    expected = fuse(x / 255, rec / 255, high_fraction=0.3, blend=0.1)
    assert torch.equal(fuse(x, rec, high_fraction=0.3, blend=0.1), expected)
    low = fuse((x / 255).bfloat16(), (rec / 255).bfloat16(), high_fraction=0.3, blend=0.1)
    assert low.dtype == torch.float32


@pytest.mark.parametrize("blend", [-0.1, 1.5, float("nan"), [0.1, 0.2]])
def test_bad_strengths_are_refused(blend):
    with pytest.raises(ValueError, match="blend must be in"):
        fuse(*pair(3, 2, 3, 4, 4), high_fraction=0.1, blend=blend)


def test_a_whole_batch_at_once_as_on_a_gpu_gives_the_same(monkeypatch):
    x, rec = pair(3, 5, 3, 8, 10)
    strengths = {"high_fraction": [0, 0.25, 1], "blend": [0.1, 1, 0.25]}
    expected = fuse(x, rec, **strengths)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(fuse(x, rec, **strengths), expected)


@pytest.mark.parametrize("frames", [3, 7, 8])
def test_a_still_reconstruction_has_no_phase_in_time(frames):
    x, rec = pair(frames, 3, 8, 8)
    rec = rec[:1].expand_as(x)
    spectrum = torch.fft.rfftn(x, dim=(0, 2, 3)).abs().cfloat()
    spectrum[0] *= torch.fft.rfft2(rec[0]).sgn()
    expected = torch.fft.irfftn(spectrum, s=(frames, 8, 8), dim=(0, 2, 3)).clamp(0, 1)
    torch.testing.assert_close(fuse(x, rec, high_fraction=1, blend=0), expected)
