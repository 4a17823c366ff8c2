"""Miniature trees in the layouts of the public benchmarks.

Each builder takes a folder and returns the path that a user would give. Videos are empty files
unless `write(path)` is passed to make real ones.
"""

import json

YOUTUBE_IDS = ("AbCdEfGhIjK", "-mNoPqRsTuV", "W_XyZ012345")
AIGVD_IDS = dict(zip(("train", "val", "test"), (f"{i}_3_0to120" for i in YOUTUBE_IDS), strict=True))
GVF_IDS = {"train": "video7001", "val": "video7002", "test": f"{YOUTUBE_IDS[1]}_5_15"}


def touch(path):
    path.touch()


def make_files(root, *names, write=touch):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        write(root / name)
    return root


def make_text(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def frames(*folders, form="{:03}.jpg"):
    return [f"{folder}/{form.format(index)}" for folder in folders for index in (1, 2, 10)]


def genvidbench(folder, *, count=2, write=touch):
    """With the archives left in place, and `svd` unpacked into a doubled folder."""
    root = folder / "GenVidBench"
    pairs = {"Pair1": {}, "Pair2": {}}
    for index in range(count):
        pairs["Pair1"][f"vript/{YOUTUBE_IDS[0]}-Scene-{index:03}.mp4"] = 0
        pairs["Pair2"][f"hd_vg_130m/{index:05}___{YOUTUBE_IDS[0]}.3_0.mp4"] = 0
        for name in ("ms", "pika", "t2vz", "vc2"):
            pairs["Pair1"][f"{name}/{name}-0f{index:04}-aa.mp4"] = 1
        for name in ("cogvideo", "mora", "musev", "svd"):
            pairs["Pair2"][f"{name}/{index:05}___a red kite, no. 1.mp4"] = 1
    for pair, labels in pairs.items():
        make_text(root / f"{pair}_labels.txt", [f"{pair}/{n} {v}" for n, v in labels.items()])
        make_files(root / pair, *(n.replace("svd/", "svd/svd/") for n in labels), write=write)
    return make_files(root, "Pair1/ms.rar", "Pair2/hd_vg_130m.7z.001")


def genvideo(folder, *, write=touch):
    fakes = ("Crafter/Crafter_1.mp4", "Show_1/show1_1.mp4", "WildScrape/D1.mov", "Sora/sora_1.mp4")
    reals = ("Real/msrvtt_1.mp4", "Real/msrvtt_2.mp4")
    return make_files(folder / "GenVideo-Val", *reals, *(f"Fake/{n}" for n in fakes), write=write)


def aigvdbench(folder, *, write=touch):
    root = folder / "download"
    for split, key in AIGVD_IDS.items():
        row = {"Video_id": f"{key}.mp4", "Video_Prompts": f" a cat in {split}."}
        make_text(root / "Split" / f"{split}.jsonl", [json.dumps(row)])
        for archive in (
            "Real",
            "OpenSource/T2V/Open-Sora",
            "OpenSource/T2V/LTX",
            "OpenSource/I2V/LTX",
        ):
            make_files(root / "AIGVDBench", f"{archive}/videos/{key}.mp4", write=write)
    make_files(root, "AIGVDBench/ClosedSource/kling/0001.mp4", write=write)
    return make_files(root, "AIGVDBench/Real/Real.zip")


def aigvdbench_frames(folder, *, write=touch):
    """V-PVP's frame folders. One generator has no `test/` level, so the lists must place it."""
    root, key = folder / "frames", AIGVD_IDS["test"]
    make_text(root / "Split/test.jsonl", [json.dumps({"Video_id": f"{key}.mp4"})])
    places = ("Real/test/Real", "OpenSource/T2V/Wan2.1/test", "OpenSource/V2V/LTX")
    names = frames(*(f"{place}/videos/{key}" for place in places), form="frame_{:03}.jpg")
    return make_files(root, *names, write=write)


def gvd_frames(folder, *, write=touch):
    """With optical-flow images in both of the places where the authors keep them."""
    sets = ("train/trainset_1", "train/OpticalFlow_TRAINSET", "val/val_set_1")
    sets += ("test/original/hotshot", "test/hotshot")
    videos = (f"{name}/{label}/video_00000" for name in sets for label in ("0_real", "1_fake"))
    return make_files(folder / "data", *frames(*videos, form="{:05}.png"), write=write)


def gvd_videos(folder, *, write=touch):
    names = ("T2V/pika/a.mp4", "I2V/pika/a.mp4", "T2V/sora/amalfi-coast.mp4", "T2V/Emu/000000.mp4")
    return make_files(folder / "GVD", *names, write=write)


def gvf_lists(root):
    for split, key in GVF_IDS.items():
        make_text(root / f"datas/split/{split}.json", [key])
    rows = [{"video_id": key, "prompt": f"a dog in {split}"} for split, key in GVF_IDS.items()]
    make_text(root / "datas/prompts/data.json", map(json.dumps, rows))


def gvf_frames(folder, *, order="{generator}/{split}", write=touch):
    root = folder / "checkout"
    gvf_lists(root)
    for generator in ("Text2Video_Zero", "Show_1"):
        for split, key in GVF_IDS.items():
            place = root / "data" / order.format(generator=generator, split=split.title())
            make_files(place, *frames(f"0_real/{key}", f"1_fake/{key}"), write=write)
    return root / "data"


def gvf_videos(folder, *, write=touch):
    root = folder / "GVF"
    gvf_lists(root)
    names = [f"{name}/{key}.mp4" for name in ("Real", "ZeroScope") for key in GVF_IDS.values()]
    return make_files(root, *names, "Sora/amalfi-coast.mp4", write=write)


def g2vd_list(file, paths, *, generator="", caption=""):
    info = {
        "base_label": "1" if generator else "0",
        "generation_source_label": generator,
        "semantic_source_label": caption,
        "fps": 24.0,
    }
    elements = [{"video_path": path, "info_dict": info} for path in paths]
    return make_text(file, [json.dumps([*elements, {"video_path": "no-info.mp4"}], indent=4)])


def g2vd(folder, *, write=touch):
    """G2VD's metadata beside its dataset folders. Returns `dataset_metadata/`."""
    lists = folder / "dataset_metadata"
    for name, source, real, file in (
        ("genvidbench-143k-pair1", "vript", True, "a-Scene-001.mp4"),
        ("genvidbench-143k-pair1", "modelscope", False, "ms-0f-aa.mp4"),
        ("genvidbench-143k-pair2", "hd-vg-130m", True, "00007___a.3_0.mp4"),
        ("genvidbench-143k-pair2", "svd", False, "00007___a kite.mp4"),
        ("genvideo-2271k", "msr-vtt", True, "msrvtt_1.mp4"),
        ("genvideo-2271k", "videocrafter1", False, "Crafter_1.mp4"),
        ("gvd-11k", "pika-t2v", False, "output(1).mp4"),
        ("gvf-2.8k", "msvd", True, f"{GVF_IDS['test']}.avi"),
        ("gvf-2.8k", "show1", False, f"{GVF_IDS['test']}.mp4"),
    ):
        path = f"{name.partition('-pair')[0]}/{source}/{file}"
        make_files(folder, path, write=write)
        g2vd_list(
            lists / name / f"{source}_metadata.json",
            [path],
            generator="" if real else source,
            caption="a dog swims" if name.startswith("gvf") else "",
        )
    return lists


def facts(dataset):
    """Each entry's name, with its label and source."""
    return {entry.name: (entry.label, entry.source) for entry in dataset.entries}
