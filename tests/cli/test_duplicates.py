"""People delete by the list of duplicates. benchmarks/duplicates.py measures it on photographs."""

import os
import random
import shutil

import pytest
from helpers import classify, command, execute, refusal, rows_of, run, scene, write_scenes

from benchmarks.duplicates import EDITS, blank, form, page, screenshot


@pytest.fixture(scope="module")
def init(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    classify(
        "--steps 0 --conv-std 0.1 --data",
        write_scenes(folder / "data", range(8)),
        "--out",
        folder / "run",
    )
    return folder / "run"


@pytest.fixture
def listed(tmp_path, init):
    def group():
        run("group", "--data", tmp_path / "data", "--init", init, "--out", tmp_path / "groups")
        return {
            (row["path"], row["duplicate_of"])
            for row in rows_of(tmp_path / "groups/duplicates.csv")
        }

    (tmp_path / "data").mkdir()
    random.seed(0)
    return group


@pytest.mark.parametrize("make", [page, form, screenshot, blank])
def test_images_of_one_layout_are_not_duplicates(tmp_path, listed, make):
    images = [make() for _ in range(6)]
    if make is blank:
        images[0] = images[0].point(lambda _: 128)
    for i, image in enumerate(images):
        image.save(tmp_path / "data" / f"{i}.png", compress_level=1)
    images[0].resize([side * 3 // 5 for side in images[0].size]).save(tmp_path / "data/(small).jpg")
    assert listed() == {("(small).jpg", "0.png")}


def test_edited_copies_are_found(tmp_path, listed):
    for i, (name, edit) in enumerate(EDITS.items()):
        scene(i, 200).save(tmp_path / "data" / f"{name}.png")
        edit(scene(i, 200)).save(tmp_path / "data" / f"{name}.jpg")
    scene(0, 200).convert("L").save(tmp_path / "data/without its colours.png")
    assert {frozenset(pair) for pair in listed()} == {
        frozenset((f"{name}.png", f"{name}.jpg")) for name in EDITS
    }


def test_a_link_is_its_file_and_a_cover_is_not_the_book(tmp_path, listed):
    data = write_scenes(tmp_path / "data", range(4), "x")
    (data / "a link.png").symlink_to(data / "x/0.png")
    (data / "album").symlink_to(data / "x")
    os.link(data / "x/1.png", data / "z hard link.png")
    for i in (1, 2):
        scene(10).save(data / f"book {i}.tif", save_all=True, append_images=[scene(10 + i)])
    shutil.copy(data / "book 1.tif", data / "copy.tif")
    assert listed() == {("copy.tif", "book 1.tif")}
    assert [
        row["path"] for row in rows_of(tmp_path / "groups/groups.csv") if "tif" not in row["path"]
    ] == [f"x/{i}.png" for i in range(4)]


def test_system_folders_and_unlabelled_images_are_no_classes(tmp_path):
    data = write_scenes(tmp_path / "data", range(8), "ab")
    for name in (
        "$RECYCLE.BIN/S-1-5",
        "#recycle",
        "System Volume Information",
        "a/#recycle",
        "Unlabeled",
    ):
        write_scenes(data, [50], [name])
    said = classify("--dry-run --data", data).stderr
    assert (
        "6 training and 2 test images of 32 x 32, 2 classes" in said and "having no labels" in said
    )


def test_a_film_under_an_images_name_is_refused_by_its_size(tmp_path):
    data = write_scenes(tmp_path / "data", range(8), "ab")
    for name, size in (("film.jpg", 2 << 30), ("clip.jpg", 900 << 20)):
        with (data / "a" / name).open("wb") as file:
            file.truncate(size)
    said = refusal("--dry-run --data", data)
    assert f"film.jpg: has {2 << 30} bytes" in said and f"clip.jpg: has {900 << 20} bytes" in said


def test_a_folder_that_may_not_be_read_is_named(tmp_path):
    data = write_scenes(tmp_path / "data", range(12), "abc")
    (data / "a/private").mkdir(0)
    (data / "c").chmod(0)
    # Without these two powers, permissions hold for root as well.
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    try:
        said = execute([*powerless, *command("classify", "--dry-run --data", data)]).stderr
    finally:
        (data / "c").chmod(0o700)
    assert "2 classes" in said and f"no permission to read: {data}/a/private, {data}/c" in said
