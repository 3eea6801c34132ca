"""Folders of image files, and CUB-200-2011's tables."""

import resource
import shutil

import numpy as np
import pytest
from helpers import (
    checkpoint,
    classify,
    fingerprint,
    inspect,
    limited,
    refusal,
    summary,
    write_classes,
    write_cub,
)
from PIL import Image

ORANGE = (200, 120, 40)


def plain(mode="RGB", size=(16, 16)):
    return Image.new("RGB", size, ORANGE).convert(mode)


@pytest.mark.parametrize(
    ("name", "image", "options", "colour"),
    [
        ("grey.png", Image.new("L", (16, 16), 90), {}, (90, 90, 90)),
        ("rgba.png", plain("RGBA"), {}, ORANGE),
        ("palette.png", plain().quantize(), {}, ORANGE),
        ("deep.png", Image.fromarray(np.full((16, 16), 90 * 257, np.uint16)), {}, (90, 90, 90)),
        ("cmyk.jpg", plain("CMYK"), {}, ORANGE),
        ("progressive.jpeg", plain(), {"progressive": True}, ORANGE),
        ("Été à la mer.JPG", plain(size=(131, 47)), {}, ORANGE),
    ],
)
def test_kinds_of_image(tmp_path, name, image, options, colour):
    for folder in ("train/a", "train/b", "test/a"):
        (tmp_path / "data" / folder).mkdir(parents=True)
        image.save(tmp_path / "data" / folder / name, **options)
    fingerprint(tmp_path / "data", tmp_path / "run")
    assert abs(checkpoint(tmp_path / "run")["input.mean"].T - colour).max() < 4


def test_clutter_is_ignored(tmp_path):
    data = write_classes(tmp_path / "data")
    clean = fingerprint(data, tmp_path / "clean")
    for folder in (data, data / "cat"):
        for name in (".DS_Store", "._0.jpg", "Thumbs.db"):
            (folder / name).write_bytes(b"\0\5\x16\7")
        (folder / ".ipynb_checkpoints").mkdir()
        plain().save(folder / ".ipynb_checkpoints" / "0-checkpoint.png")
    assert fingerprint(data, tmp_path / "cluttered") == clean
    assert clean[1] == ["cat", "dog"]


@pytest.mark.parametrize(
    "damage", [lambda old: old[:200], lambda _: b"", lambda _: b"not an image"]
)
def test_a_bad_image_is_named_before_training(tmp_path, damage):
    path = write_classes(tmp_path / "data") / "dog" / "3.png"
    path.write_bytes(damage(path.read_bytes()))
    assert f"{path}: cannot be decoded" in refusal(
        "--data", tmp_path / "data", "--out", tmp_path / "run"
    )
    assert not (tmp_path / "run").exists()


def test_a_folder_without_a_split_gets_a_seeded_stratified_one(tmp_path):
    data = write_classes(tmp_path / "data", count=10)
    first, again, other = (
        fingerprint(data, tmp_path / str(i), "--seed", seed) for i, seed in enumerate((1, 1, 2))
    )
    assert first == again != other
    # An untrained network with equal outputs picks one class, which is half of a stratified split.
    classify("--data", data, "--out", tmp_path / "blind", "--steps 0 --conv-std 0")
    assert [
        summary(tmp_path / "blind")[key] for key in ("train_count", "test_count", "test_accuracy")
    ] == [16, 4, 50]


def test_test_classes_are_matched_by_name(tmp_path):
    train = write_classes(tmp_path / "data" / "train", ("ant", "bee", "cow"))
    more = write_classes(tmp_path / "more", ("ant", "bee", "cow"), seed=1)
    shutil.copytree(more / "cow", tmp_path / "data" / "test" / "cow")
    classify(
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "run",
        "--steps 40 --batch 15 --conv-std 0.1 --image-size 16",
    )
    assert summary(tmp_path / "run")["test_accuracy"] == 100
    shutil.move(train / "bee" / "0.png", tmp_path / "new.png")
    shutil.rmtree(tmp_path / "data")
    assert inspect("predict", tmp_path / "run", tmp_path / "new.png")[0]["top"][0]["class"] == "bee"


def test_a_set_too_large_says_what_would_fit(tmp_path):
    message = refusal(
        "--device cpu --dry-run --image-size 16000 --data",
        write_classes(tmp_path),
        preexec_fn=limited(resource.RLIMIT_DATA, 1 << 30),
    )
    assert "7680 MB" in message and "would fit" in message


def test_unlabeled_folders_join_the_batch(tmp_path):
    more = write_classes(tmp_path / "more", count=7)
    classify(
        "--data",
        write_classes(tmp_path / "data"),
        "--out",
        tmp_path / "run",
        "--steps 2 --cluster channel --unlabeled",
        more,
    )
    assert summary(tmp_path / "run")["unlabeled_count"] == 14


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "\n" + text.replace("\n", "  \n\n").rstrip(),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", ","),
        lambda text: text.replace(" ", "; "),
    ],
)
def test_tables_as_people_save_them(tmp_path, resave):
    data = write_cub(tmp_path / "cub")
    arguments = ("--seen-classes", data / "split.txt")
    clean = fingerprint(data, tmp_path / "clean", *arguments)
    for path in data.glob("*.txt"):
        path.write_bytes(resave(path.read_text()).encode())
    assert fingerprint(data, tmp_path / "resaved", *arguments) == clean


def test_a_box_past_the_image_is_clipped(tmp_path):
    data = write_cub(tmp_path / "cub")
    inside, boxes = fingerprint(data, tmp_path / "inside"), data / "bounding_boxes.txt"
    boxes.write_text(boxes.read_text().replace("14.0 13.0", "500.0 14.0"))
    assert fingerprint(data, tmp_path / "past") == inside
    boxes.write_text(boxes.read_text().replace("500.0", "9.0"))
    assert fingerprint(data, tmp_path / "narrower") != inside


def test_a_missing_table_is_named(tmp_path):
    (write_cub(tmp_path) / "train_test_split.txt").unlink()
    assert "train_test_split.txt" in refusal("--dry-run --data", tmp_path)
