"""explain, concepts, --without and --preset concepts, against arithmetic on a run's own files."""

import html
import json
import re
import shutil
import sys

import numpy as np
import pytest
from helpers import (
    ODD_NAMES,
    ROOT,
    checkpoint,
    classify,
    execute,
    inspect,
    load_tensors,
    refusal,
    run,
    summary,
    weights_of,
    write_classes,
)
from PIL import Image

RECIPE = "--model resnet20 --image-size 16 --batch 12 --schedule step --warm-up 0 --lr 0.05"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("data"), [*ODD_NAMES, "c"], count=10)


@pytest.fixture(scope="module")
def runs(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, flags in {
        "plain": "",
        "learned": "--cluster layer3=spatial --clusters 7 --alpha 0.1",
        "through": "--preset concepts --clusters 7 --report",
    }.items():
        classify(RECIPE, "--steps 40 --data", data, "--out", folder / name, flags)
    return folder


def positions_of(folder, data, out, layer="layer3"):
    """Images x positions x channels."""
    run("inspect", "features", folder, "--layer", layer, "--data", data, "--out", out / "x.npy")
    channels = checkpoint(folder)["classifier.weight" if layer == "tokens" else "fc.weight"].shape[
        1
    ]
    x = np.load(out / "x.npy")
    return x.reshape(len(x), -1, channels)


def centers_of(folder):
    tensors = checkpoint(folder)
    names = [name for name in tensors if name.endswith((".concepts", ".centers"))]
    return (
        tensors[names[0]] if names else load_tensors(folder / "concepts.safetensors")[0]["centers"]
    )


@pytest.mark.parametrize("kind", ["plain", "learned", "through"])
def test_the_parts_add_up_and_can_be_switched_off(tmp_path, data, runs, kind):
    folder = runs / kind
    explained = inspect("explain", folder, data)
    tensors, metadata = load_tensors(folder / "checkpoint.safetensors")
    weight, bias, classes = (
        tensors["fc.weight"],
        tensors["fc.bias"],
        json.loads(metadata["classes"]),
    )
    x, centers = positions_of(folder, data, tmp_path), centers_of(folder)
    ids = ((x[:, :, None] - centers) ** 2).sum(3).argmin(2)
    seen = centers[ids] if kind == "through" else x
    off = sorted({one["concepts"][0]["id"] for one in explained[::10]})
    without = "--without " + ",".join(map(str, off))

    for results, kept in (
        (explained, ids >= 0),
        (inspect("explain", folder, without, data), ~np.isin(ids, off)),
    ):
        logits = (seen * kept[..., None]).mean(1) @ weight.T + bias
        assert len(results) == len(logits) == 30
        for i, one in enumerate(results):
            for label, of in zip(np.argsort(-logits[i]), (one, one["runner_up"]), strict=False):
                shares = np.bincount(ids[i][kept[i]], minlength=len(centers)) / ids.shape[1]
                parts = {part["id"]: part["contribution"] for part in of["concepts"]}
                assert of["class"] == classes[label] and set(parts) == set(np.flatnonzero(shares))
                assert list(parts.values()) == pytest.approx(
                    (shares * (centers @ weight[label]))[list(parts)], abs=1e-4
                )
                assert [of["logit"], of["bias"]] == pytest.approx(
                    [logits[i, label], bias[label]], abs=1e-4
                )
                assert of["bias"] + sum(parts.values()) + of["remainder"] == pytest.approx(
                    of["logit"]
                )
        assert (max(abs(one["remainder"]) for one in results) < 1e-4) == (kind == "through")

    predicted = [one["top"][0]["probability"] for one in inspect("predict", folder, without, data)]
    assert predicted == pytest.approx(1 / np.exp(logits - logits.max(1)[:, None]).sum(1), abs=1e-4)
    right = logits.argmax(1) == np.repeat(range(3), 10)
    assert inspect("evaluate", folder, "--data", data, without)["accuracy"] == pytest.approx(
        100 * right.mean()
    )
    assert "the concepts are 0 to" in refusal(
        "predict", folder, data, "--without 999", name="inspect", status=2
    )


def test_the_page_and_the_report_order_concepts_by_evidence(tmp_path, data, runs):
    folder = runs / "through"
    result = inspect("concepts", folder, "--out", tmp_path / "page.html")
    assert (
        result["accuracy"] == pytest.approx(summary(folder)["test_accuracy"])
        and result["accuracy"] > 80
    )
    assert result["accuracy_from_centers"] == result["accuracy"] and result["concepts"] == 6

    run("inspect", "features", folder, "--layer layer3 --split train --out", tmp_path / "x.npy")
    centers, weight = centers_of(folder), checkpoint(folder)["fc.weight"]
    x = np.load(tmp_path / "x.npy").reshape(3, -1, 1, 64)
    counts = np.array(
        [np.bincount(rows, minlength=6) for rows in ((x - centers) ** 2).sum(3).argmin(2)]
    )
    evidence = counts / x.shape[1] * ((weight - weight.mean(0)) @ centers.T)
    for own, listed in zip(evidence, result["classes"].values(), strict=True):
        assert [one["id"] for one in listed] == [i for i in np.argsort(-own) if own[i] > 0]
        assert [one["evidence"] for one in listed] == pytest.approx(
            sorted(own[own > 0])[::-1], abs=1e-4
        )
    page = (tmp_path / "page.html").read_text()
    assert ODD_NAMES[0] not in page and ODD_NAMES[0] in html.unescape(page)
    shown = re.findall(r'alt="(\S+), cluster (\d+)"', (folder / "report.html").read_text())
    assert shown[0] == ("layer3", str(evidence.sum(0).argmax()))


def test_fitted_concepts_are_kept_until_the_run_changes(tmp_path, data, runs):
    folder, image = shutil.copytree(runs / "plain", tmp_path / "run"), data / "c/0.png"
    assert inspect("concepts", folder, "-k 5 --out", tmp_path / "page.html")["concepts"] == 5
    again = run("inspect", "explain", folder, image, "--out", tmp_path / "why.png")
    assert "fitting" not in again.stderr and len(centers_of(folder)) == 5
    assert Image.open(tmp_path / "why.png").width > 1000
    run("inspect", "explain", folder, data / ODD_NAMES[0] / "0.png", "--out", tmp_path / "why.html")
    assert ODD_NAMES[0] not in (tmp_path / "why.html").read_text()
    for victim in (image, data / "c/1.png"):
        assert "would be replaced" in refusal(
            "explain", folder, image, "--out", victim, name="inspect", status=2
        )

    classify("--resume --steps 41 --out", folder)
    assert "new numbers" in run("inspect", "explain", folder, image).stderr
    (folder / "concepts.safetensors").write_text("mine")
    assert "remove it" in refusal("explain", folder, image, name="inspect")


def test_a_run_through_centres_resumes_to_the_bit(tmp_path, data, runs):
    flags = [RECIPE, "--preset concepts --clusters 7 --data", data, "--out", tmp_path]
    classify(*flags, "--steps 20")
    classify(*flags, "--steps 40 --resume")
    whole, parts, plain = (
        checkpoint(folder) for folder in (runs / "through", tmp_path, runs / "plain")
    )
    assert all(
        (whole[name] == parts[name]).all() for name in whole if not name.startswith("state.")
    )
    assert (whole["state.plain.fc.weight"] == plain["fc.weight"]).all()
    assert summary(tmp_path)["plain"]["test_accuracy"] == summary(runs / "plain")["test_accuracy"]


def test_other_networks_say_why_not(tmp_path, data, trained):
    assert "a mean over positions" in refusal(
        "concepts", trained, "--out", tmp_path / "page.html", name="inspect"
    )
    assert "a mean over positions" in refusal(
        "--preset concepts --data", data, "--out", tmp_path / "a"
    )
    assert not (tmp_path / "a").exists()


def test_a_transformer_needs_its_head_on_the_mean(tmp_path, data):
    flags = [
        "--model dinov2-small --image-size 42 --epochs 3 --data",
        data,
        "--init",
        weights_of("dinov2-small"),
    ]
    classify("--preset photos", *flags, "--out", tmp_path / "token")
    assert "--head mean" in refusal("predict --without 1", tmp_path / "token", data, name="inspect")
    classify("--preset photos,concepts", *flags, "--out", tmp_path / "mean")
    explained = inspect("explain", tmp_path / "mean", data / "c", "--out", tmp_path / "why.png")
    assert all(one["class"] == "c" and abs(one["remainder"]) < 1e-3 for one in explained)
    x, tensors = (
        positions_of(tmp_path / "mean", data / "c", tmp_path, "tokens"),
        checkpoint(tmp_path / "mean"),
    )
    centers = tensors["tokens.concepts"]
    means = centers[((x[:, :, None] - centers) ** 2).sum(3).argmin(2)].mean(1)
    logits = means @ tensors["classifier.weight"].T + tensors["classifier.bias"]
    assert [one["logit"] for one in explained] == pytest.approx(logits.max(1), abs=1e-2)


def test_the_onnx_example_goes_through_the_centres_too(tmp_path, data):
    pytest.importorskip("onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession
    flags = "--model resnet18 --image-size 64 --steps 0 --preset concepts --clusters 6 --data"
    classify(flags, data, "--out", tmp_path / "run")
    execute([sys.executable, ROOT / "examples/to_onnx.py", tmp_path / "run", tmp_path / "x.onnx"])
    image = Image.open(data / "c/0.png").resize((64, 64))
    image.save(tmp_path / "image.png")
    exported = session(tmp_path / "x.onnx").run(None, {"pixels": np.float32(image)[None]})[0]
    ours = inspect("predict", tmp_path / "run", tmp_path / "image.png")[0]["top"]
    assert [exported[0, one["label"]] for one in ours] == pytest.approx(
        [one["probability"] for one in ours], abs=1e-4
    )


def test_the_best_checkpoint_has_no_concepts(data, runs):
    said = refusal("predict --best", runs / "through", data, name="inspect", status=2)
    assert "plain classifier" in said
