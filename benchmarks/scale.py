"""How time and memory grow with the number of videos. Prints a Markdown table."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

from cfi.shards.video import write_video

# Clips so small that bookkeeping would show, and with both of training's bounds reached at once.
SETTINGS = ("--preset", "small", "clip.frames=2", "clip.size=28", "train.frozen_epochs=1")
SETTINGS += ("probe.windows=50", "train.cache_gb=0", "train.chunk=null")

PLAN = """
import sys, cfi
from cfi.generation import job
job.make_parts = lambda *_: sys.exit()
cfi.generate_shards(sys.argv[1], out=sys.argv[2], settings=cfi.load_settings("small"))
"""


def measure(work: str, *words: object) -> None:
    began = time.perf_counter()
    command = [sys.executable, *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{work} failed.")
    seconds = time.perf_counter() - began
    print(f"| {work} | {seconds:.0f} s | {usage.ru_maxrss / 2**20:.2f} GB |", flush=True)


def jobs(folder: Path, count: int) -> None:
    for number in range(count):
        path = folder / ("fake/noise" if number % 2 else "real/noise") / f"{number}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        noise = torch.Generator().manual_seed(number)
        write_video(path, torch.randint(256, (8, 3, 32, 32), generator=noise).byte(), fps=4)
    shards, run, report = (folder.with_suffix(f".{name}") for name in ("shards", "run", "report"))
    for command, *arguments in (
        ("generate", folder, "--out", shards, *SETTINGS),
        ("train", shards, "--out", run, *SETTINGS),
        ("evaluate", run, folder, "--out", report),
    ):
        measure(f"`{command}`, {count} videos", "-m", "cfi", command, *arguments)


def plan(folder: Path) -> None:
    """Planning opens no video, so the files need not exist."""
    rows = (f"{n % 1000}/{n}.mp4,{n % 2},source-{n % 20}\n" for n in range(1_000_000))
    (folder / "list.csv").write_text("path,label,source\n" + "".join(rows))
    measure("Planning a million videos", "-c", PLAN, folder / "list.csv", folder / "planned")


if __name__ == "__main__":
    print("| Work | Time | Peak memory |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        plan(Path(scratch))
        for count in (50, 500):
            jobs(Path(scratch) / str(count), count)
