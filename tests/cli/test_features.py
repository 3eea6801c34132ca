"""Frozen features: in bytes, from large JPEGs, and what a frozen run pays for."""

import shutil

import numpy as np
import pytest
from helpers import (
    checkpoint,
    classify,
    inspect,
    load_tensors,
    refusal,
    rows_of,
    run,
    scene,
    summary,
    untrained,
    weights_of,
    write_classes,
    write_scenes,
)
from PIL import Image, ImageOps

FROZEN = "--preset photos --model dinov2-small --image-size 56 --epochs 2"


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    flags = (
        FROZEN,
        "--init",
        weights_of("dinov2-small"),
        "--data",
        write_scenes(folder / "data", range(40), "ab"),
    )
    said = classify(*flags, "--precision int8 --report --out", folder / "run").stderr
    return folder / "run", flags, said


def features(run_folder, out, *flags):
    inspect("features", run_folder, *flags, "--out", out / "x.npy")
    return np.load(out / "x.npy")


def cosines(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def test_a_run_keeps_its_precision_and_two_never_mix(tmp_path, frozen):
    folder, flags, _ = frozen
    assert summary(folder)["precision"] == "int8"
    own, exact = features(folder, tmp_path), features(folder, tmp_path, "--precision fp32")
    assert (own == features(folder, tmp_path, "--precision int8")).all()
    assert 0.995 < cosines(own, exact).mean() < 0.99999
    assert "computing" in classify(*flags, "--precision fp32 --out", tmp_path / "fp32").stderr
    assert (features(tmp_path / "fp32", tmp_path) == exact).all()


def test_the_default_is_int8_only_with_vnni_and_a_frozen_network(tmp_path, frozen):
    def precision(name, *more):
        classify(*frozen[1], *more, "--steps 0 --out", tmp_path / name)
        return summary(tmp_path / name)["precision"]

    with open("/proc/cpuinfo") as processor:
        assert precision("plain") == ("int8" if "vnni" in processor.read() else "tf32")
    assert (
        precision("without", "--disable vnni") == precision("thawed", "--freeze block10") == "tf32"
    )


def test_int8_needs_frozen_blocks(tmp_path, trained):
    assert "frozen blocks" in refusal(
        "--precision int8 --steps 1 --out", tmp_path / "run", status=2
    )
    assert not (tmp_path / "run").exists()
    assert "frozen blocks" in refusal(
        "evaluate", trained, "--precision int8", name="inspect", status=2
    )


def test_frozen_weights_are_written_once_and_without_optimiser_state(tmp_path, frozen):
    folder, flags, _ = frozen
    written = sum(file.stat().st_size for file in folder.iterdir())
    assert written < 1.1 * weights_of("dinov2-small").stat().st_size
    states = {name for name in checkpoint(folder) if name.startswith("state.velocity")}
    assert states == {"state.velocity.classifier.weight", "state.velocity.classifier.bias"}

    best = folder / "best.safetensors"
    assert "layernorm.weight" not in load_tensors(best)[0]
    assert inspect("evaluate", folder, "--best")["count"] == summary(folder)["test_count"]
    classify(*flags, "--steps 0 --init", best, "--out", tmp_path / "next")
    assert (
        checkpoint(tmp_path / "next")["layernorm.weight"] == checkpoint(folder)["layernorm.weight"]
    ).all()
    assert "needs its run's checkpoint" in refusal(
        *flags, "--init", shutil.copy(best, tmp_path), "--out", tmp_path / "alone"
    )


def test_a_frozen_run_resumes_to_the_bit(tmp_path, frozen):
    flags = (*frozen[1], "--schedule step --epochs 0 --no-from-centers")
    classify(*flags, "--steps 6 --out", tmp_path / "whole")
    classify(*flags, "--steps 3 --out", tmp_path / "parts")
    classify("--resume --steps 6 --out", tmp_path / "parts")
    whole, parts = (checkpoint(tmp_path / name)["classifier.weight"] for name in ("whole", "parts"))
    assert (whole == parts).all()


def test_the_report_stays_in_front_of_the_cached_features(frozen):
    folder, _, said = frozen
    assert "computing" not in said.split("writing the report")[1]
    page = (folder / "report.html").read_text()
    assert "<h3>features</h3>" in page and "<h3>tokens</h3>" not in page


def test_an_image_alone_gets_what_it_gets_in_company(frozen):
    folder = frozen[0]
    together = inspect("predict", folder, folder.parent / "data")
    for one in together[::13]:
        assert inspect("predict", folder, one["image"]) == [one]


@pytest.mark.parametrize("fit", ["center", "stretch", "pad"])
def test_scaled_decoding_frames_a_turned_jpeg_of_odd_size_as_full_decoding_does(tmp_path, fit):
    data = write_classes(tmp_path / "data", count=1)
    blobs = Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8))
    photograph, exif = blobs.resize((2737, 2049), Image.BICUBIC), Image.Exif()
    for orientation in (1, 3, 6):
        exif[0x112] = orientation
        photograph.save(data / f"dog/{orientation}.jpg", exif=exif, quality=95)
    flags = (
        "--model dinov2-small --precision fp32 --steps 0 --test-share 0 --fit",
        fit,
        "--data",
        data,
    )
    rows = []
    for name in ("scaled-decoding", "no-scaled-decoding"):
        classify(*flags, "--init", weights_of("dinov2-small"), f"--{name} --out", tmp_path / name)
        rows.append(features(tmp_path / name, tmp_path))
    assert (rows[0][:2] == rows[1][:2]).all() and (rows[0][2:] != rows[1][2:]).any(1).all()
    assert cosines(*rows).min() > 0.999


def test_an_older_run_decodes_whole_and_its_images_stay_learnt(tmp_path):
    for number in range(8):
        (tmp_path / "data" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        ImageOps.fit(scene(number), (1100, 1100)).save(
            tmp_path / "data" / "ab"[number % 2] / f"{number}.jpg"
        )
    old, flags = tmp_path / "old", ("--batch 4 --data", tmp_path / "data")
    classify(*flags, "--no-scaled-decoding --test-share 0 --steps 1 --out", old)
    config = old / "config.toml"
    config.write_text(config.read_text().replace("scaled-decoding = false\n", ""))
    assert "differ" not in classify("--resume --steps 2 --out", old).stderr
    classify(*flags, "--test-share 0.5 --steps 1 --init", old, "--out", tmp_path / "new")
    assert "test_accuracy" not in summary(tmp_path / "new")


def test_many_new_files_are_hashed_as_they_are_decoded(tmp_path):
    photos = write_scenes(tmp_path / "photos", range(80))
    (photos / "broken.png").write_text("no image")
    flags = (
        "--data",
        photos,
        *untrained(tmp_path / "weights", "--skip-bad-images --data", photos),
        "--out",
    )
    first, second = (run("group", *flags, tmp_path / name).stderr for name in ("first", "second"))
    assert (
        "computing 81 images" in first
        and "computing 1 image of 81" in second
        and "broken.png" in first
    )
    for table in ("groups.csv", "ask.csv"):
        assert rows_of(tmp_path / "first" / table) == rows_of(tmp_path / "second" / table)
