import re
from pathlib import Path

import pytest

from cfi import CfiError, load_settings
from cfi.base.files import plain
from cfi.presets import PRESETS, flatten, save_settings


@pytest.mark.parametrize("preset", PRESETS)
def test_a_stored_config_gives_the_same_settings(preset, tmp_path):
    settings = load_settings(preset, ["lora.rank=16", "train.lr=1e-6"])
    save_settings(settings, tmp_path)
    assert load_settings(config=tmp_path / "config.yaml") == settings


def test_later_sources_win(tmp_path):
    (tmp_path / "own.yaml").write_text(
        "seed: 1\nlora: {rank: 2, alpha: 3}\ntrain:\n  lr: 1e-5\nvae:\n"
    )
    settings = load_settings("small", ["lora.rank=4", "seed=2"], tmp_path / "own.yaml", seed=0)
    assert (settings.backbone, settings.train.lr) == ("dinov2-small", 1e-5)
    assert (settings.seed, settings.lora.rank, settings.lora.alpha) == (0, 4, 3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_yaml_as_windows_saves_it(tmp_path, encoding):
    text = "Backbone: C:\\modèles\\vit\r\nLoRA:\r\n  Rank: 2\r\n"
    (tmp_path / "own.yaml").write_bytes(text.encode(encoding))
    settings = load_settings(config=tmp_path / "own.yaml")
    assert (settings.backbone, settings.lora.rank) == ("C:\\modèles\\vit", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lora.rnak=4", "Did you mean 'lora.rank'"),
        ("+extra=1", "Unknown setting 'extra'"),
        ("_target_=os.system", "Unknown setting"),
        ("lora=4", "lora.rank"),
        ("lora.rank=many", "lora.rank=many: input should be a valid integer"),
        ("lora.rank=0", "greater than or equal to 1"),
        ("train.lr=nan", "finite"),
        ("train.epochs=???", "train.epochs"),
        ("head=triple", "'single' or 'dual'"),
        ("fusion.blend=[0.5,0.1]", "lower bound first"),
        ("vae.weights=[1,2]", "one number for each of the 5 VAEs"),
        ("vae.pool=[]", "at least 1 item"),
        ("vae.pool=a,b", "name=[a,b]"),
        ("~seed", "Cannot read"),
    ],
)
def test_a_mistake_is_named_in_one_line(text, message):
    with pytest.raises(CfiError, match=re.escape(message)) as caught:
        load_settings(overrides=[text])
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        ("${oc.env:HOME}", "${oc.env:HOME}"),
        ("'a,b=(c)'", "a,b=(c)"),
        ("~/modèles/a (1)", "~/modèles/a (1)"),
        ("1e3", "1e3"),
    ],
)
def test_text_stays_as_it_was_typed(value, meant):
    assert load_settings(overrides=[f"backbone={value}"]).backbone == meant


def test_a_stored_config_hides_the_home_directory(tmp_path):
    save_settings(load_settings(overrides=[f"backbone='{Path.home() / 'vit'}'"]), tmp_path)
    assert Path(load_settings(config=tmp_path / "config.yaml").backbone) == Path("~/vit")


def test_the_docs_name_every_setting():
    docs = Path(__file__).parents[2] / "docs"
    general = "".join((docs / page).read_text("utf-8") for page in ("settings.md", "scale.md"))
    own = (docs / "evaluation.md").read_text("utf-8")
    for name, _ in flatten(plain(load_settings())):
        assert f"`{name}`" in general or f"`{name.removeprefix('evaluate.')}`" in own


def test_an_empty_config_is_refused(tmp_path):
    (tmp_path / "own.yaml").touch()
    with pytest.raises(CfiError, match="is empty"):
        load_settings(config=tmp_path / "own.yaml")
