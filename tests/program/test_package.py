import ast
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("models", "shards", "train")
# A module may import from its own layer and those before it. models and shards share a rank.
RANKS = {"base": 0, "settings": 1, "presets": 2, "models": 2, "shards": 2, "intervention": 3}
RANKS |= {"generation": 4, "train": 5, "cli": 6}


def sources():
    for layer in RANKS:
        for path in (ROOT / layer if layer in FOLDERS else ROOT / "cfi" / layer).rglob("*.py"):
            yield layer, path


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_imports_run_one_way():
    for layer, path in sources():
        for module in imports(path):
            top, other = [*module.split("."), layer][:2]
            assert top != "cfi" or other == layer or RANKS[other] < RANKS[layer], (path, module)
            assert layer == {"typer": "cli", "hydra": "presets"}.get(top, layer), (path, module)


def build(project, target):
    command = [sys.executable, "-m", "hatchling", "build", "-t", target]
    subprocess.run(command, cwd=project, check=True, capture_output=True)
    return next((project / "dist").iterdir())


@pytest.mark.parametrize("links", ["links", "text files", "sdist"])
def test_the_wheel_is_one_whole_package(tmp_path, links):
    project = tmp_path / "project"
    for name in ("cfi", *FOLDERS):
        shutil.copytree(ROOT / name, project / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, project)
    if links == "text files":
        for name in FOLDERS:
            (project / "cfi" / name).unlink()
            (project / "cfi" / name).write_text(f"../{name}")
    if links == "sdist":
        with tarfile.open(build(project, "sdist")) as tar:
            tar.extractall(tmp_path / "unpacked", filter="data")
        (project,) = (tmp_path / "unpacked").iterdir()
    with zipfile.ZipFile(build(project, "wheel")) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    expected = {"cfi/" + p.relative_to(ROOT).as_posix().removeprefix("cfi/") for _, p in sources()}
    assert expected | {"cfi/presets/small.yaml", "cfi/train/report/report.html.jinja"} <= names
    assert all(name.startswith("cfi/") and "." in name for name in names)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_in_the_docs_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
