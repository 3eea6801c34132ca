"""From a folder with no labels to a classifier: parsimony-group, its page, and few-labels."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from browser import Browser
from helpers import (
    ODD_NAMES,
    checkpoint,
    classify,
    contents,
    inspect,
    load_tensors,
    refusal,
    rows_of,
    run,
    save_tensors,
    summary,
    weights_of,
    write_classes,
)
from PIL import Image

COLOURS = {"red": (200, 20, 20), "green": (20, 200, 20), "blue": (20, 20, 200)}
FEW_LABELS = "--preset few-labels --model resnet20 --image-size 16"


def write_photos(folder, count=12, seed=0):
    """A file's name gives its class. Its folder, even one called train or test, says nothing."""
    random = np.random.default_rng(seed)
    for name, colour in COLOURS.items():
        for i in range(count):
            place = folder / ("train", "test", "a, b/=c")[i % 3]
            place.mkdir(parents=True, exist_ok=True)
            pixels = colour + random.integers(-20, 55, (16, 16, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(place / f"{name}_{i}.png")
    return folder


def colour_of(row):
    return row["path"].split("/")[-1].split("_")[0]


def write_labels(path, rows, label=colour_of):
    """As a spreadsheet in much of Europe saves it."""
    lines = ["path;label", *(f"{row['path']};{label(row)}" for row in rows)]
    path.write_text("\r\n".join(lines), encoding="utf-8-sig")
    return path


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """A random resnet20, as published weights would come."""
    folder = tmp_path_factory.mktemp("weights")
    classify(
        "--model resnet20 --steps 0 --data",
        write_photos(folder / "data"),
        "--out",
        folder / "run",
        "--labels",
        write_labels(
            folder / "all.csv",
            [{"path": f"train/{name}_{i}.png"} for name in COLOURS for i in (0, 3)],
        ),
    )
    save_tensors(folder / "resnet20.safetensors", checkpoint(folder / "run"), {})
    return folder / "resnet20.safetensors"


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write_photos(tmp_path / "photos")


@pytest.fixture
def flags(photos, weights, tmp_path):
    return [
        "--model resnet20 --image-size 16 --device cpu --data",
        photos,
        "--init",
        weights,
        "--out",
        tmp_path / "groups",
    ]


def few_labels(photos, weights, labels, out, *more):
    return classify(
        FEW_LABELS, "--data", photos, "--init", weights, "--labels", labels, "--out", out, *more
    )


def test_from_no_labels_to_a_classifier(tmp_path, photos, weights, flags):
    shutil.copy(photos / "train/red_0.png", photos / "red_copy.png")
    (photos / "broken.png").write_text("no image")
    result = run("group", *flags, "--ask 6")
    assert "37 images in 3 groups" in result.stdout and "silhouette" in result.stdout
    assert "broken.png" in result.stderr and "computing 37 images" in result.stderr
    groups = rows_of(tmp_path / "groups/groups.csv")
    assert len(groups) == 37 and len({(colour_of(row), row["group"]) for row in groups}) == 3
    assert all(0 <= float(row["distance"]) < 1 for row in groups)
    copies = rows_of(tmp_path / "groups/duplicates.csv")
    assert {"path": "train/red_0.png", "duplicate_of": "red_copy.png", "distance": "0.0"} in copies
    assert len(copies) < 5

    asked = rows_of(tmp_path / "groups/ask.csv")
    assert len(asked) == 6 and set(map(colour_of, asked)) == set(COLOURS)
    labels, out = write_labels(tmp_path / "labels.csv", asked), tmp_path / "run"
    result = few_labels(photos, weights, labels, out, "--report --log-every 5")
    assert "computing" not in result.stderr and "accuracy" not in result.stderr
    assert "accuracy" not in (out / "metrics.jsonl").read_text()
    assert (summary(out)["train_count"], summary(out)["guessed_count"]) == (6, 31)
    assert "test_accuracy" not in summary(out)
    assert "31 images whose classes it guessed" in (out / "report.html").read_text()
    predictions = rows_of(out / "predictions.csv")
    assert Counter(row["source"] for row in predictions) == {"given": 6, "predicted": 31}
    assert all(row["label"] == colour_of(row) for row in predictions)
    assert all(1 / 3 < float(row["confidence"]) <= 1 for row in predictions)
    new = inspect("predict", out, write_photos(tmp_path / "new", 3, seed=1))
    assert all(one["top"][0]["class"] == colour_of({"path": one["image"]}) for one in new)
    assert "no test images" in refusal("evaluate", out, name="inspect")
    run("inspect", "report", out)


def test_a_resumed_run_keeps_its_guesses(tmp_path, photos, weights):
    labels = write_labels(tmp_path / "labels.csv", [{"path": f"train/{c}_0.png"} for c in COLOURS])
    recipe = "--freeze layer2 --schedule step --warm-up 0 --batch 8 --steps"
    few_labels(photos, weights, labels, tmp_path / "whole", recipe, 6)
    few_labels(photos, weights, labels, tmp_path / "parts", recipe, 3)
    few_labels(photos, weights, labels, tmp_path / "parts", recipe, 6, "--resume")
    for name, values in checkpoint(tmp_path / "whole").items():
        assert name.startswith("state.") or (values == checkpoint(tmp_path / "parts")[name]).all()


def test_it_asks_about_what_the_labels_miss_and_doubts_a_wrong_one(tmp_path, flags):
    known = [{"path": f"train/{name}_{i}.png"} for name in ("red", "green") for i in (0, 3, 6, 9)]
    wrong = "train/red_3.png"
    labels = write_labels(
        tmp_path / "labels.csv",
        known,
        lambda row: "green" if row["path"] == wrong else colour_of(row),
    )
    assert wrong in run("group", *flags, "--ask 1 --labels", labels).stdout
    assert list(map(colour_of, rows_of(tmp_path / "groups/ask.csv"))) == ["blue"]
    assert rows_of(tmp_path / "groups/contradicted.csv") == [
        {"path": wrong, "label": "green", "neighbours_label": "red"}
    ]


def test_labels_typed_into_ask_csv_are_never_lost(tmp_path, flags):
    run("group", *flags, "--ask 3")
    table = tmp_path / "groups/ask.csv"
    first = rows_of(table)
    typed = write_labels(table, first).read_bytes()
    run("group", *flags, "--ask 2")
    kept = {row["path"]: row["label"] for row in rows_of(table)}
    assert len(kept) == 5 and all(kept[row["path"]] == colour_of(row) for row in first)
    assert (tmp_path / "groups/ask-1.csv").read_bytes() == typed

    (tmp_path / "groups/groups.csv").write_text("path,group,distance,my notes\n")
    before = contents(tmp_path / "groups")
    assert "groups.csv is not as this command wrote it" in refusal(*flags, name="group")
    assert contents(tmp_path / "groups") == before


def test_only_new_files_or_other_weights_are_computed_again(tmp_path, photos, weights, flags):
    run("group", *flags)
    before = contents(tmp_path / "groups")
    assert "computing" not in run("group", *flags).stderr
    (cache,) = (tmp_path / "cache/parsimony/features").iterdir()
    cache.write_bytes(cache.read_bytes()[:-100])  # as a kill leaves it
    assert "computing 1 image of 36" in run("group", *flags).stderr
    assert contents(tmp_path / "groups") == before

    Image.new("RGB", (9, 9), "white").save(photos / "new.png")
    Image.new("RGB", (9, 9), "black").save(photos / "train/red_0.png")
    assert "computing 2 images of 37" in run("group", *flags).stderr
    tensors = load_tensors(weights)[0]
    save_tensors(
        tmp_path / "other.safetensors", tensors | {"conv1.weight": -tensors["conv1.weight"]}, {}
    )
    assert (
        "computing 37 images"
        in run("group", *flags, "--init", tmp_path / "other.safetensors").stderr
    )


def test_a_runs_folder_or_checkpoint_will_do(tmp_path, photos, trained):
    copy = shutil.copy(trained / "checkpoint.safetensors", tmp_path / "mine.safetensors")
    for init, out in ((trained, "a"), (copy, "b")):
        run("group", "--groups 3 --data", photos, "--init", init, "--out", tmp_path / out)
    groups = rows_of(tmp_path / "a/groups.csv")
    assert groups == rows_of(tmp_path / "b/groups.csv")
    assert len({(colour_of(row), row["group"]) for row in groups}) == 3
    assert "is of cifarnet" in refusal(
        "--model resnet18 --data",
        photos,
        "--init",
        copy,
        "--out",
        tmp_path / "c",
        name="group",
        status=2,
    )


def test_the_default_model(tmp_path, photos):
    common = ["--image-size 28 --data", photos, "--init", weights_of("dinov2-small"), "--out"]
    run("group", *common, tmp_path / "groups", "--groups 3 --ask 6")
    labels = write_labels(tmp_path / "labels.csv", rows_of(tmp_path / "groups/ask.csv"))
    result = classify("--preset few-labels --labels", labels, *common, tmp_path / "run")
    assert "dinov2-small" in result.stderr and "computing" not in result.stderr
    predictions = rows_of(tmp_path / "run/predictions.csv")
    assert sum(row["label"] == colour_of(row) for row in predictions) >= 33


def test_too_little_to_go_on(tmp_path, photos, weights, flags):
    assert "--groups 37 is more than the 36 images" in refusal(
        *flags, "--groups 37", name="group", status=2
    )
    run("group", *flags, "--ask 4")
    classifying = [
        FEW_LABELS,
        "--data",
        photos,
        "--init",
        weights,
        "--out",
        tmp_path / "run",
        "--labels",
    ]
    assert "has no labels yet" in refusal(*classifying, tmp_path / "groups/ask.csv")
    single = write_labels(tmp_path / "one.csv", [{"path": "train/red_0.png"}])
    assert "only the label 'red'" in refusal(*classifying, single)
    assert json.loads(run("group", *flags, "--ask 2 --json --labels", single).stdout)["asked"] == 2

    image = (photos / "train/red_0.png").read_bytes()
    shutil.rmtree(photos)
    photos.mkdir()
    assert "holds no images" in refusal(*flags, name="group")
    for count in (1, 2, 20):
        for i in range(count):
            (photos / f"{i}.png").write_bytes(image)
        for more in ("", f"--groups {count}"):
            result = json.loads(run("group", *flags, more, "--json").stdout)
            assert (result["groups"], result["asked"]) == (1, 1)
            assert len(rows_of(tmp_path / "groups/duplicates.csv")) == count - 1


def test_a_set_too_large_for_an_exact_search(tmp_path, photos, flags):
    write_photos(photos, 2800)
    for i in range(0, 2800, 30):
        shutil.copy(photos / f"train/red_{i}.png", photos / f"train/red_{i}_copy.png")
    run("group", *flags, "--image-size 8 --groups 3 --ask 9")
    groups = rows_of(tmp_path / "groups/groups.csv")
    assert len(groups) == 8494 and len({(colour_of(row), row["group"]) for row in groups}) == 3
    copies = {row["path"] for row in rows_of(tmp_path / "groups/duplicates.csv")}
    assert {f"train/red_{i}_copy.png" for i in range(0, 2800, 30)} <= copies
    assert (tmp_path / "groups/index.html").stat().st_size < 4e6


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_from_typing_to_a_classifier(tmp_path, photos, weights, flags):
    (photos / "train/red_0.png").rename(photos / 'red_<!--<script>"&.png')
    run("group", *flags, "--groups 3 --ask 9")
    asked, page = rows_of(tmp_path / "groups/ask.csv"), tmp_path / "groups/index.html"
    names = dict(zip(COLOURS, [*ODD_NAMES, "Blå fugl"], strict=True))
    typed = "[...document.querySelectorAll('[data-image]')].map(field => field.value)"
    browser = Browser(tmp_path / "browser")
    try:
        browser.open(page)
        browser.press("Enter")  # skips the first
        for row in asked[1:-1]:
            browser.enter(names[colour_of(row)])
        browser.type(names[colour_of(asked[-1])].upper())
        browser.open(page)
        assert browser.value(typed)[:-1] == ["", *(names[colour_of(row)] for row in asked[1:-1])]
        assert set(browser.value("[...names.options].map(option => option.value)")) == set(
            names.values()
        )
        labels = shutil.copy(browser.save(), tmp_path / "labels.csv")
        assert {row["path"] for row in rows_of(labels)} == {row["path"] for row in asked}
        skipped = [(row["path"], row["asked"]) for row in rows_of(labels) if not row["label"]]
        assert skipped == [(asked[0]["path"], "skipped")]
        assert {row["label"] for row in rows_of(labels)} == {"", ODD_NAMES[0], "'=1+1", "Blå fugl"}

        browser.value("!document.querySelector('[data-image]').focus()")
        browser.press("Enter")
        browser.press("Enter", "ctrl")
        browser.open(page)
        of_group = [row for row in rows_of(browser.save()) if colour_of(row) == colour_of(asked[1])]
        of_group = [row for row in of_group if row["label"]]
        assert len(of_group) == 11 and len({row["label"] for row in of_group}) == 1
        assert browser.value("[...document.images].every(image => image.naturalWidth > 0)")
        assert not browser.seen("Runtime.exceptionThrown")
        requests = browser.seen("Network.requestWillBeSent")
        assert {one["request"]["url"].split(":")[0] for one in requests} <= {"file", "data", "blob"}
    finally:
        browser.close()

    few_labels(photos, weights, labels, tmp_path / "run")
    predicted = inspect("predict", tmp_path / "run", photos)
    assert all(
        one["top"][0]["class"] == names[colour_of({"path": one["image"]})] for one in predicted
    )


def test_class_folders_beside_images_without_a_class(tmp_path, weights):
    data = write_classes(tmp_path / "data", count=4)
    (data / "cat/3.png").rename(data / "loose.png")
    (data / "unlabelled").mkdir()
    (data / "dog/3.png").rename(data / "unlabelled/other.png")
    classify(FEW_LABELS, "--data", data, "--init", weights, "--out", tmp_path / "run")
    rows = rows_of(tmp_path / "run/predictions.csv")
    guessed = {row["path"]: row["label"] for row in rows if row["source"] == "predicted"}
    assert len(rows) == 8 and guessed == {"loose.png": "cat", "unlabelled/other.png": "dog"}
