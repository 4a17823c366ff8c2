import pytest
import torch
from PIL import Image

from cfi.base.errors import CfiError
from cfi.shards.video import write_video
from cfi.train.report import draw_timeline
from cfi.train.report.timeline import gate_maps
from support.scores import GrainScorer, scene


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("timeline") / "$\\x$.mp4"
    write_video(path, torch.cat([scene(0), scene(1), scene(2, grain=15), scene(3)]), fps=8)
    return path


def test_the_gate_is_drawn_over_the_highest_scoring_window(video, tmp_path):
    scorer = GrainScorer()
    draw_timeline(scorer, video, scorer.predict(video), tmp_path / "new/picture.svg")
    picture = (tmp_path / "new/picture.svg").read_text()
    for text in ("$\\x$.mp4: generated", "looks generated", "2.00 s", "2.50 s", "Gate weight"):
        assert text in picture


def test_without_a_gate_only_the_timeline_is_drawn(video, tmp_path):
    scorer = GrainScorer(gated=False)
    draw_timeline(scorer, video, scorer.predict(video), tmp_path / "picture.PNG")
    with Image.open(tmp_path / "picture.PNG") as image:
        assert image.width > 3 * image.height
    with pytest.raises(CfiError, match=r"ends in \.png"):
        draw_timeline(scorer, video, scorer.predict(video), tmp_path / "picture.mp4")


@pytest.mark.parametrize(("height", "width", "rows"), [(224, 224, 16), (112, 448, 8)])
def test_a_patch_lands_on_its_place_in_the_frame(height, width, rows):
    gate = torch.zeros(1, 256)
    gate[0, 2 * (256 // rows) + 5] = 1
    maps = gate_maps(gate, height, width)
    assert maps.shape == (1, rows, 256 // rows)
    assert maps[0, 2, 5] == 256
