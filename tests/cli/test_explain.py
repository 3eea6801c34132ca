"""explain on a network without concepts: the nearest training images, and the matching patches."""

import shutil

import numpy as np
import pytest
from helpers import (
    ODD_NAMES,
    classify,
    inspect,
    load_tensors,
    refusal,
    rows_of,
    run,
    save_tensors,
    scene,
    weights_of,
    write_classes,
    write_rows,
)
from PIL import Image

NAMES = (*ODD_NAMES, "c", "d")
COLOURS = [(240, 228, 66), (213, 94, 0), (86, 180, 233), (0, 158, 115), (204, 121, 167)]


def write_shots(folder, shots, side=56):
    """A class is one scene, and its images are noisy shots of it."""
    for label, name in enumerate(NAMES):
        (folder / name).mkdir(parents=True)
        for shot in shots:
            noise = np.random.default_rng([label, shot]).normal(0, 12, (side, side, 3))
            pixels = np.asarray(scene(label, side, shot % 5)) + noise
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
                folder / name / f"{shot}.png"
            )
    return folder


def transformer():
    return "--model dinov2-small --image-size 56 --init", weights_of("dinov2-small")


@pytest.fixture(scope="module")
def shots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shots")
    return write_shots(folder / "data", range(7)), write_shots(folder / "new", [7])


@pytest.fixture(scope="module")
def frozen(shots):
    folder = shots[0].parent / "run"
    flags = "--preset photos --test-share 0 --validation 0 --precision fp32 --data"
    classify(*transformer(), flags, shots[0], "--out", folder)
    return folder


def outputs(folder, layer, data, tmp_path):
    """By each image's path, with channels last and of unit length."""
    flags = "--model dinov2-small --image-size 56 --steps 0 --test-share 0 --precision fp32 --init"
    if not (copy := tmp_path / f"of-{data.name}").exists():
        classify(flags, folder, "--batch 2 --data", data, "--out", copy)
    inspect("features", copy, "--layer", layer, "--out", tmp_path / "x.npy")
    x = np.load(tmp_path / "x.npy")
    x = x.reshape(len(x), -1, 384)
    paths = [row["path"] for row in rows_of(tmp_path / "x.rows.csv")]
    return dict(zip(paths, x / np.linalg.norm(x, axis=2, keepdims=True), strict=True))


def test_the_nearest_images_and_their_patches_are_numpys(tmp_path, shots, frozen):
    features, tokens = (
        outputs(frozen, layer, shots[0], tmp_path) | outputs(frozen, layer, shots[1], tmp_path)
        for layer in ("features", "tokens")
    )
    training = [path for path in features if path.startswith(str(shots[0]))]
    explained = run("inspect", "explain", frozen, shots[1])
    assert "computing 28" not in explained.stderr and explained.stdout.count("similarity") == 4
    for why, answer in zip(
        inspect("explain", frozen, shots[1]), inspect("predict", frozen, shots[1]), strict=True
    ):
        for ours, theirs in zip((why, why["runner_up"]), answer["top"], strict=False):
            assert ours["class"] == theirs["class"]
            assert ours["probability"] == pytest.approx(theirs["probability"], abs=1e-6)
        assert why["novelty"] == pytest.approx(answer["novelty"], rel=1e-5)
        assert (why["unknown"], why["copies"], why["grid"]) == (answer["unknown"], [], [4, 4])

        cosines = {path: features[path][0] @ features[why["image"]][0] for path in training}
        order = sorted(training, key=cosines.get, reverse=True)
        assert [near["rank"] for near in why["nearest"]][:4] == [1, 2, 3, 4]
        for one in answer["top"][:3]:
            first = next(path for path in order if path.split("/")[-2] == one["class"])
            assert first in [near["image"] for near in why["nearest"]]
        assert len(why["nearest"]) == 6 and why["nearest"][0]["matches"]
        for near in why["nearest"]:
            assert near["image"] == order[near["rank"] - 1] and not near["guessed"]
            assert near["class"] == near["image"].split("/")[-2]
            assert near["similarity"] == pytest.approx(cosines[near["image"]], abs=1e-4)
            between = tokens[why["image"]] @ tokens[near["image"]].T
            for match in near["matches"]:
                i, j = (4 * match[key][0] + match[key][1] for key in ("patch", "its_patch"))
                assert (between[i].argmax(), between[:, j].argmax()) == (j, i)
                assert match["similarity"] == pytest.approx(between[i, j], abs=1e-4)


def test_a_training_image_is_not_its_own_nearest(tmp_path, shots, frozen):
    original = shots[0] / "c/3.png"
    Image.open(original).save(tmp_path / "copy.bmp")
    (why,) = inspect("explain", frozen, tmp_path / "copy.bmp")
    assert why["copies"] == [{"image": str(original), "class": "c", "guessed": False}]
    assert str(original) not in [near["image"] for near in why["nearest"]]
    assert "trained on it as c" in run("inspect", "explain", frozen, original).stdout


def test_the_picture_has_the_boxes_and_replaces_no_image(tmp_path, shots, frozen):
    image = shots[1] / ODD_NAMES[0] / "7.png"
    (why,) = inspect("explain", frozen, image, "--out", tmp_path / "why.png")
    picture = np.asarray(Image.open(tmp_path / "why.png").convert("RGB"))
    matched = {tuple(match["patch"]) for near in why["nearest"] for match in near["matches"]}
    for half in np.split(picture, [760], axis=1):
        drawn = [(half == colour).all(2).sum() > 200 for colour in COLOURS]
        assert sum(drawn) == len(matched) > 0
    inspect("explain", frozen, image, "--out", tmp_path / "why.svg")
    assert ODD_NAMES[0] not in (tmp_path / "why.svg").read_text()
    for victim in (image, shots[0] / "d/1.png"):
        said = refusal("explain", frozen, image, "--out", victim, name="inspect", status=2)
        assert "would be replaced" in said
    assert "--head mean" in refusal("explain --without 1", frozen, image, name="inspect")


def test_a_stranger_is_called_unknown(tmp_path, frozen):
    Image.new("RGB", (56, 56), "white").save(tmp_path / "blank.png")
    assert "unknown: it is like none" in run("inspect", "explain", frozen, tmp_path).stdout


def test_guessed_labels_are_marked_wherever_the_folder_goes(tmp_path, shots):
    data = shutil.copytree(shots[0], tmp_path / "data")
    rows = [{"path": f"{name}/{i}.png", "label": name} for name in NAMES for i in (0, 1)]
    table = write_rows(tmp_path / "labels.csv", rows)
    folder, image = tmp_path / "run", shots[1] / "c/7.png"
    classify(
        "--preset few-labels", *transformer(), "--data", data, "--labels", table, "--out", folder
    )

    def nearest(*flags):
        (why,) = inspect("explain", folder, image, *flags)
        return [(*n["image"].split("/")[-2:], n["class"], n["guessed"]) for n in why["nearest"]]

    before = nearest()
    assert any(guessed for *_, guessed in before)
    for folder_name, name, label, guessed in before:
        assert label == folder_name and guessed == (name not in ("0.png", "1.png"))
    assert "c (guessed)" in run("inspect", "explain", folder, image).stdout

    moved = data.rename(tmp_path / "moved")
    assert "say where it is with --data" in refusal("explain", folder, image, name="inspect")
    shutil.copy(image, moved / "c/00-new.png")
    assert nearest("--data", moved) == before
    (moved / "d/5.png").unlink()
    said = run("inspect", "explain", folder, image, "--data", moved)
    assert "only the 8 with given labels" in said.stderr and "(guessed)" not in said.stdout
    scene(99, 56).save(moved / "c/0.png")
    assert "other data" in refusal("explain", folder, image, "--data", moved, name="inspect")


def test_a_convolutional_network_on_arrays_and_its_best_checkpoint(tmp_path, cifar, shots):
    flags = "--steps 40 --batch 20 --conv-std 0.1 --validation 0.2 --evaluate-every 5 --data"
    classify(flags, cifar, "--out", tmp_path / "run")
    # The last step may also be the best, so the best checkpoint is given other weights.
    tensors, about = load_tensors(tmp_path / "run/best.safetensors")
    tensors["fc1.bias"] = tensors["fc1.bias"] + 1
    save_tensors(tmp_path / "run/best.safetensors", tensors, about)
    arguments, similarities = (tmp_path / "run", shots[1] / "c/7.png"), set()
    for which in ("", "--best"):
        (why,) = inspect("explain", which, *arguments, "--out", tmp_path / "why.png")
        (answer,) = inspect("predict", which, *arguments)
        assert why["probability"] == pytest.approx(answer["top"][0]["probability"], abs=1e-6)
        assert why["grid"] == [8, 8] and why["nearest"][0]["image"].startswith("#")
        similarities.add(why["nearest"][0]["similarity"])
    assert len(similarities) == 2


def test_a_box_keeps_its_four_sides_on_a_narrow_image(tmp_path):
    data = write_classes(tmp_path / "data", side=64)
    for path in data.rglob("*.png"):
        Image.open(path).convert("L").resize((150, 900)).save(path)
    classify("--image-size 64 --steps 0 --batch 4 --data", data, "--out", tmp_path / "run")
    flags = "--layer conv2 --show box -k 6 --rows 6 --members 4 --out"
    inspect("clusters", tmp_path / "run", flags, tmp_path / "boxes.png")
    red = (np.asarray(Image.open(tmp_path / "boxes.png").convert("RGB")) == (255, 30, 30)).all(2)
    assert red.sum() > 500
    # A closed box has as many corners that open down and right as up and left: one of each.
    padded = np.pad(red, 1)
    above, left = padded[:-2, 1:-1], padded[1:-1, :-2]
    assert (red & ~above & ~left).sum() == 24
