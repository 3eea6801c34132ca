"""Folders as people really have them."""

import json
import os
import shutil

import numpy as np
import pytest
from helpers import (
    classify,
    fingerprint,
    idx_bytes,
    inspect,
    refusal,
    summary,
    write_classes,
    write_idx,
)


def trained_on(data, out):
    said = classify("--steps 0 --data", data, "--out", out / "run").stderr
    counts = [
        summary(out / "run").get(f"{split}_count") for split in ("train", "validation", "test")
    ]
    return fingerprint(data, out / "again")[1], counts, said


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("x_train/x_train", "x_test/x_test"),
        ("train", "eval"),
        ("archive/TrainData", "archive/Testing"),
        ("train2017", "val2017"),
    ],
)
def test_splits_are_never_classes(tmp_path, train, test):
    write_classes(tmp_path / "data" / train, "ab", 4)
    write_classes(tmp_path / "data" / test, "ab", 3, seed=1)
    classes, counts, said = trained_on(tmp_path / "data", tmp_path)
    assert (classes, counts) == (["a", "b"], [8, None, 6])
    assert f"training images: {tmp_path / 'data' / train}" in said


def test_splits_inside_the_classes(tmp_path):
    for name in "ab":
        write_classes(tmp_path / "data" / name, ("train", "test"), 3)
    assert trained_on(tmp_path / "data", tmp_path)[:2] == (["a", "b"], [6, None, 6])


def test_a_class_called_train(tmp_path):
    write_classes(tmp_path / "flat", ("bus", "test_tube", "train"))
    assert trained_on(tmp_path / "flat", tmp_path)[0] == ["bus", "test_tube", "train"]
    for name in ("bus", "car", "train"):
        write_classes(tmp_path / "deep" / name, ("day", "night"))
    assert "'train' could be" in refusal("--dry-run --data", tmp_path / "deep")


def test_splits_without_classes_are_refused(tmp_path):
    assert "named as splits" in refusal(
        "--dry-run --data", write_classes(tmp_path, ("train", "test1"))
    )


@pytest.mark.parametrize(
    ("test", "counts", "unused"), [(["images"], [10, None, 6], True), ("ab", [10, 6, 4], False)]
)
def test_validation_folders(tmp_path, test, counts, unused):
    data = tmp_path / "data"
    write_classes(data / "train", "ab")
    write_classes(data / "val", "ab", 3, seed=1)
    write_classes(data / "test", test, 2, seed=2)
    _, found, said = trained_on(data, tmp_path)
    assert found == counts and (f"{data / 'test'} (2 images)" in said) == unused


def test_nothing_is_left_out_in_silence(tmp_path):
    data = write_classes(tmp_path / "data", "ab")
    (data / "a" / "more").symlink_to(write_classes(tmp_path / "elsewhere", "c") / "c")
    (data / "a" / "round").symlink_to(data)
    (data / "b" / "gone").symlink_to(tmp_path / "absent")
    (data / "empty").mkdir()
    for name in ("loose.png", "b/no-suffix"):
        shutil.copy(data / "a" / "0.png", data / name)
    _, counts, said = trained_on(data, tmp_path)
    assert counts == [12, None, 3]
    assert all(
        str(data / name) in said
        for name in ("a/round", "b/gone", "empty", "loose.png", "b/no-suffix")
    )


def test_all_bad_files_are_listed_and_can_be_skipped(tmp_path):
    data = write_classes(tmp_path / "data", "ab")
    clean = fingerprint(data, tmp_path / "clean")
    (data / "a" / "00.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    (data / "b" / "00.jpg").symlink_to("absent")
    message = refusal("--dry-run --data", data)
    assert (
        "a/00.heic: cannot be decoded: it is a damaged HEIC" in message
        and "b/00.jpg: is a link" in message
    )
    assert fingerprint(data, tmp_path / "skipped", "--skip-bad-images") == clean


def test_latin_1_names(tmp_path):
    data = tmp_path / os.fsdecode(b"donn\xe9es")
    write_classes(data / "train", [os.fsdecode(name) for name in (b"caf\xe9", b"caf\xe8")])
    write_classes(data / "test", ["café"])
    classify("--steps 1 --report --data", data, "--out", tmp_path / "run")
    classify("--steps 2 --report --resume --out", tmp_path / "run")
    assert "café" in (tmp_path / "run" / "report.html").read_bytes().decode()
    assert "data = " in (tmp_path / "run" / "config.toml").read_bytes().decode()
    top = inspect("predict", tmp_path / "run", data / "test" / "café" / "0.png")[0]["top"]
    assert {entry["class"] for entry in top} == {"café", "cafè"}


@pytest.mark.parametrize("kind", ["emnist", "own folders"])
def test_idx_files_by_other_names(tmp_path, kind):
    data = write_idx(tmp_path / "data")
    clean = fingerprint(data, tmp_path / "clean")
    for path in list(data.iterdir()):
        contents = path.read_bytes()
        path.unlink()
        if kind == "emnist":
            path = data / ("emnist-balanced-" + path.name.replace("t10k", "test"))
        else:
            path.mkdir()
            path /= path.name
        path.write_bytes(contents)
    assert fingerprint(data, tmp_path / "renamed") == clean


def test_idx_labels_need_not_start_at_zero(tmp_path):
    data = write_idx(tmp_path / "data")
    for path in data.glob("*labels*"):
        path.write_bytes(idx_bytes(10 + np.arange(40) % 2))
    assert (
        json.loads(classify("--steps 0 --json --data", data, "--out", tmp_path / "run").stdout)[
            "train_count"
        ]
        == 40
    )
