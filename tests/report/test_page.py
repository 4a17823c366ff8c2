import html
import json
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from rich.console import Console

from cfi.cli.evaluation_view import show_audit, show_evaluation
from cfi.train.evaluation import evaluate, write_scores
from cfi.train.report.page import worst_mistakes
from support.scores import GrainScorer, quick_settings, random_table, write_benchmark

MARKUP = "<img src=x>$\\x$[red]"
LONG = "可灵" + "w" * 120

# The report forbids scripts, so this page measures it from outside, in a frame of each width.
MEASURE = """<body><script>
const found = {};
for (const [width, height] of [[1280, 800], [360, 740]]) {
  const frame = document.createElement("iframe");
  Object.assign(frame, {width, height, src: "report.html"});
  frame.onload = () => {
    const page = frame.contentDocument, root = page.documentElement;
    const top = query => page.querySelector(query).getBoundingClientRect().top;
    found[width] = {
      overflow: root.scrollWidth - root.clientWidth,
      broken: [...page.images].filter(image => !image.naturalWidth).length,
      thumbnails: page.querySelectorAll(".gallery img").length,
      answered: top(".findings li") < height,
      order: [top("h1"), top("#answer .grid"), top(".plots"), top(".gallery")],
      text: page.body.innerText,
    };
    document.querySelector("pre").textContent = JSON.stringify(found);
  };
  document.body.append(frame);
}
</script><pre></pre>"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("report")
    sources = ("real/camera", f"real/{LONG}", "fake/alpha", f"fake/{MARKUP}")
    videos = write_benchmark(root / "videos", each=5, sources=sources)
    (videos / "fake/alpha/<script>\x1b[31m.mp4").write_bytes(b"")
    few = {
        "robustness_videos": 4,
        "h264_crfs": (),
        "h265_crfs": (),
        "scales": (),
        "frame_rates": (),
    }
    settings = quick_settings(plot_format="svg", robustness=True, **few)
    return root / "out", evaluate(GrainScorer(MARKUP), videos, out=root / "out", settings=settings)


def test_the_page_is_one_file_in_which_names_stay_text(report):
    page = (report[0] / "report.html").read_text()
    assert "<img src=x>" not in page and "<script" not in page
    assert MARKUP in html.unescape(page)
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )


def test_plots_are_saved_with_their_names_as_text(report):
    plots = {path.stem: path for path in (report[0] / "plots").iterdir()}
    assert plots.keys() == {
        *("generators", "scores", "roc", "radar", "calibration", "shortcuts"),
        *("robustness-blur", "robustness-jpeg", "tsne-causal", "tsne-non-causal"),
        *("robustness-denoising", "robustness-twice", "velocity-condition", "velocity-energy"),
    }
    assert MARKUP in ElementTree.parse(plots["generators"]).getroot().itertext()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_works_in_a_browser_at_desktop_and_phone_width(report, tmp_path):
    shutil.copy(report[0] / "report.html", tmp_path)
    (tmp_path / "measure.html").write_text(MEASURE)
    options = [
        *("--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    command = ["chromium", *options, "--dump-dom", (tmp_path / "measure.html").as_uri()]
    dump = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    views = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dump, re.DOTALL)[1]))
    assert views.keys() == {"1280", "360"}
    for view in views.values():
        assert (view["overflow"], view["broken"], view["thumbnails"]) == (0, 0, 4)
        assert view["answered"]
        assert MARKUP in view["text"] and "1 of 21 videos could not be used" in view["text"]
    assert views["360"]["order"] == sorted(views["360"]["order"])


def shown(show, result):
    console = Console(width=80, color_system=None)
    with console.capture() as capture:
        show(result, console)
    return capture.get()


def test_the_terminal_shows_names_as_text_and_cuts_nothing(report):
    evaluation = report[1]
    text = shown(show_evaluation, evaluation) + shown(show_audit, evaluation.audit)
    assert MARKUP in text and "alpha (seen)" in text and "1 of 21 videos" in text
    assert "\x1b" not in text and "…" not in text
    assert f"{evaluation.runs[0].figures.mean_auc.value:.3f}" in text


def test_several_runs_share_a_page_even_if_one_has_no_reals(tmp_path):
    tables = {"weak": random_table(0, gap=1), "strong": random_table(0, gap=3)}
    tables["_fakes"] = replace(tables["weak"], rows=[r for r in tables["weak"].rows if r.label])
    for name, table in tables.items():
        write_scores(tmp_path / f"{name}.csv", table)
    runs = [tmp_path / f"{name}.csv" for name in tables]
    evaluation = evaluate(runs, out=tmp_path / "out", settings=quick_settings(plot_format="svg"))
    for text in (tmp_path / "out/report.html").read_text(), shown(show_evaluation, evaluation):
        assert "strong is ahead of weak" in text
        assert "_fakes and weak cannot be compared" in text
    assert "_fakes" in (tmp_path / "out/plots/radar.svg").read_text()


def test_the_most_confident_mistakes_come_first():
    table = random_table(0)
    alarms, misses = worst_mistakes(table, 3).values()
    assert [row.score for row in alarms] == sorted(table.scores[~table.generated])[:-4:-1]
    assert [row.score for row in misses] == sorted(table.scores[table.generated])[:3]
    assert not any(worst_mistakes(random_table(0, gap=30), 3).values())


@pytest.mark.parametrize(
    ("sources", "each", "words"),
    [
        (["real/camera"], 11, "Only false alarms can be measured"),
        (["fake/alpha"], 1, "Only recall can be measured"),
        (["real/same", "fake/same"], 1, "cannot be told from guessing"),
    ],
)
def test_the_barest_sets_still_get_a_page(tmp_path, sources, each, words):
    videos = write_benchmark(tmp_path / "videos", each=each, sources=sources)
    evaluation = evaluate(GrainScorer(), videos, out=tmp_path / "out", settings=quick_settings())
    assert words in (tmp_path / "out/report.html").read_text()
    assert "nan" not in shown(show_evaluation, evaluation).lower()
