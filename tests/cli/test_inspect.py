"""parsimony-inspect and parsimony-zeroshot."""

import csv
import html
import io
import re

import numpy as np
import pytest
from helpers import (
    ODD_NAMES,
    cifar_batch,
    classify,
    inspect,
    refusal,
    run,
    summary,
    write_cifar,
    write_cub,
)
from PIL import Image


def features(trained, tmp_path, layer, split="train"):
    inspect(
        "features", trained, "--layer", layer, "--split", split, "--out", tmp_path / "features.npy"
    )
    return np.load(tmp_path / "features.npy")


def test_features_and_predictions_agree_with_the_summary(tmp_path, trained):
    pixels, labels = cifar_batch(5)
    logits = features(trained, tmp_path, "fc2", "test")
    assert 100 * (logits.argmax(1) == labels).mean() == pytest.approx(
        summary(trained)["test_accuracy"]
    )
    Image.fromarray(pixels[3].reshape(3, 32, 32).transpose(1, 2, 0)).save(tmp_path / "three.png")
    best = inspect("predict", trained, tmp_path / "three.png")[0]["top"][0]
    assert best["label"] == logits[3].argmax()
    assert best["probability"] == pytest.approx(1 / np.exp(logits[3] - logits[3].max()).sum(), 1e-4)


def test_nmi_finds_the_classes(trained):
    result = inspect("nmi", trained, "--layer fc1 -k 10")
    assert result["nmi"] > 0.85 and 0 < result["learned_nmi"] <= 1
    assert "200" in refusal("nmi", trained, "-k 200", name="inspect")


@pytest.mark.parametrize("mode", ["sample", "spatial", "channel"])
def test_cluster_pictures(tmp_path, trained, mode):
    flags = "" if mode == "spatial" else "-k 5"
    result = inspect(
        "clusters", trained, "--layer conv2 --mode", mode, flags, "--out", tmp_path / "clusters.png"
    )
    assert result["learned"] == (mode == "spatial")
    assert (
        sum(cluster["size"] for cluster in result["clusters"])
        == 150 * {"sample": 1, "spatial": 256, "channel": 32}[mode]
    )
    for cluster in result["clusters"]:
        distances = [member["distance"] for member in cluster["members"]]
        assert distances == sorted(distances)
        assert len({member["image"] for member in cluster["members"]}) == len(distances)
    assert np.asarray(Image.open(tmp_path / "clusters.png")).std() > 10


def test_an_unknown_layer_and_moved_data(tmp_path):
    classify("--data", write_cifar(tmp_path / "here"), "--steps 1 --out", tmp_path / "run")
    assert "conv1, conv2, conv3, fc1, fc2" in refusal(
        "nmi", tmp_path / "run", "--layer pool1", name="inspect", status=2
    )
    (tmp_path / "here").rename(tmp_path / "there")
    assert "--data" in refusal("nmi", tmp_path / "run", name="inspect")
    assert inspect("nmi", tmp_path / "run", "--data", tmp_path / "there")["count"] == 150


def test_tables_average_seeds_and_name_unfinished_runs(tmp_path, cifar):
    runs = [tmp_path / name for name in ("a", "b", "other", "=1+1")]
    for folder, flags in zip(
        runs, ("--seed 1", "--seed 2", "--dropout 0.1", "--seed 3"), strict=True
    ):
        classify("--data", cifar, "--steps 3 --conv-std 0.1 --out", folder, flags)
    (runs[3] / "summary.json").unlink()
    table = inspect("table", *runs)
    scores = [summary(folder)["test_accuracy"] for folder in runs[:2]]
    assert table["unfinished"] == [str(runs[3])]
    assert [group["method"] for group in table["groups"]] == ["baseline", "dropout"]
    figures = [
        table["groups"][0][key] for key in ("test_mean", "test_std", "count", "published_test")
    ]
    assert figures == pytest.approx([np.mean(scores), np.std(scores, ddof=1), 2, 76.32])
    for form in ("text", "markdown", "csv"):
        result = run("inspect", "table a b =1+1 --format", form, cwd=tmp_path)
        assert "76.32" in result.stdout and "1+1" in (
            result.stderr if form == "csv" else result.stdout
        )
    assert float(next(csv.DictReader(io.StringIO(result.stdout)))["test_mean"]) == figures[0]


def test_class_names_stay_text(odd_run):
    page = (odd_run / "report.html").read_text()
    assert ODD_NAMES[0] not in page and ODD_NAMES[0] in html.unescape(page)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    top = inspect("predict", odd_run, odd_run.parent / "data" / "=1+1" / "0.png")[0]["top"]
    assert {entry["class"] for entry in top} == set(ODD_NAMES)


def zeroshot(data, out, *arguments):
    return run("zeroshot", "--data", data, "--split", data / "split.txt", "--out", out, *arguments)


@pytest.mark.parametrize("layout", [np.float32, lambda x: np.asfortranarray(x.astype(">f8"))])
def test_zero_shot_from_a_matrix(tmp_path, layout):
    data = write_cub(tmp_path / "cub", classes=60, count=2, side=4)
    attributes = np.loadtxt(data / "attributes" / "class_attribute_labels_continuous.txt")
    np.save(tmp_path / "x.npy", layout(attributes.repeat(2, 0) / 50 - 1))
    for out, flags in (("real", ""), ("control", "--shuffle-labels")):
        zeroshot(data, tmp_path / out, "--features", tmp_path / "x.npy", flags)
    assert summary(tmp_path / "real")["test_count"] == 30
    assert (
        summary(tmp_path / "real")["test_accuracy"]
        > 50
        > 25
        > summary(tmp_path / "control")["test_accuracy"]
    )
    np.save(tmp_path / "x.npy", attributes)
    assert "60 rows" in refusal(
        "--data",
        data,
        "--split",
        data / "split.txt",
        "--features",
        tmp_path / "x.npy",
        "--out",
        tmp_path / "short",
        name="zeroshot",
    )


def test_zero_shot_says_when_the_network_saw_the_unseen_classes(tmp_path):
    data = write_cub(tmp_path / "cub")
    for name, flags in (("all", ()), ("seen", ("--seen-classes", data / "split.txt"))):
        classify("--data", data, "--steps 2 --out", tmp_path / name, *flags)
        warnings = zeroshot(
            data, tmp_path / f"zero-{name}", "--protocol authors --run", tmp_path / name
        ).stderr
        assert (
            ("has seen 2 of the unseen" in warnings)
            == summary(tmp_path / f"zero-{name}")["network_saw_unseen_classes"]
            == (name == "all")
        )
