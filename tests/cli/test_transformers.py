"""The vision transformers, against `transformers`, and frozen features."""

import csv
import os
import shutil

import numpy as np
import pytest
from helpers import (
    checkpoint,
    classify,
    inspect,
    load_tensors,
    refusal,
    relative_error,
    save_tensors,
    summary,
    untrained,
    weights_of,
    write_classes,
)
from PIL import Image

SMALL = "--model dinov2-small --image-size 28 --batch 4"


def their_model(model, run, folder):
    """Loads a run's checkpoint as a user of `transformers` would."""
    transformers = pytest.importorskip("transformers")
    if model.startswith("dinov2"):
        kind, heads = transformers.Dinov2Model, 6 if model == "dinov2-small" else 12
        config = transformers.Dinov2Config(
            hidden_size=64 * heads, num_attention_heads=heads, patch_size=14, image_size=518
        )
    else:
        kind, config = transformers.ViTForImageClassification, transformers.ViTConfig(num_labels=2)
    config.save_pretrained(folder)
    shutil.copy(run / "checkpoint.safetensors", folder / "model.safetensors")
    loaded, info = kind.from_pretrained(folder, output_loading_info=True)
    assert not info["missing_keys"] and not info["mismatched_keys"]
    return loaded


def input_of(run, files):
    import torch

    stored = checkpoint(run)
    pixels = np.stack([Image.open(file) for file in files]).astype(np.float32)
    return torch.tensor((pixels - stored["input.mean"]) * stored["input.scale"]).permute(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("model", "side"),
    [("dinov2-small", 224), ("dinov2-small", 70), ("dinov2-base", 28), ("vit-base", 48)],
)
def test_features_agree_with_transformers(tmp_path, model, side):
    data, run = write_classes(tmp_path / "data", count=1, side=side), tmp_path / "run"
    flags = f"--model {model} --image-size {side} --steps 0 --batch 2 --test-share 0"
    classify(flags, "--init", weights_of(model), "--data", data, "--out", run)
    theirs = their_model(model, run, tmp_path / "theirs")
    x = input_of(run, sorted(data.glob("*/*")))
    tokens = (theirs.vit(x, interpolate_pos_encoding=True) if model == "vit-base" else theirs(x))[0]
    for layer, expected in {"features": tokens[:, 0], "tokens": tokens[:, 1:].flatten(1)}.items():
        inspect("features", run, "--precision fp32 --layer", layer, "--out", tmp_path / "x.npy")
        assert relative_error(np.load(tmp_path / "x.npy"), expected.detach().numpy()) < 1e-3


def test_a_steps_gradients_agree_with_pytorch(tmp_path):
    torch = pytest.importorskip("torch")
    data = write_classes(tmp_path / "data", count=2, side=42)
    # With no rate, the momentum after one step is its gradient.
    flags = "--model dinov2-small --image-size 42 --batch 4 --test-share 0 --steps 1 "
    flags += "--optimizer sgd --lr 0 --weight-decay 0"
    (tmp_path / "thawed.toml").write_text('freeze = ""')
    classify(
        flags,
        "--config",
        tmp_path / "thawed.toml",
        "--init",
        weights_of("dinov2-small"),
        "--data",
        data,
        "--out",
        tmp_path / "run",
    )
    ours, theirs = (
        checkpoint(tmp_path / "run"),
        their_model("dinov2-small", tmp_path / "run", tmp_path / "theirs"),
    )
    features = theirs(input_of(tmp_path / "run", sorted(data.glob("*/*")))).pooler_output
    logits = features @ torch.tensor(ours["classifier.weight"]).T
    torch.nn.functional.cross_entropy(logits, torch.tensor([0, 0, 1, 1])).backward()
    # A key's bias moves all of a query's scores alike, so its gradient is only rounding.
    compared = {
        name: relative_error(ours[f"state.velocity.{name}"], parameter.grad.numpy())
        for name, parameter in theirs.named_parameters()
        if parameter.grad is not None and not name.endswith("key.bias")
    }
    assert len(compared) > 200 and all(error < 2e-3 for error in compared.values()), compared


def test_a_size_that_patches_do_not_divide_is_refused(tmp_path):
    message = refusal(
        "--model dinov2-small --image-size 100 --dry-run --data", write_classes(tmp_path)
    )
    assert "14 x 14" in message and "98" in message


def test_frozen_features_are_computed_once_and_change_nothing(tmp_path):
    data = write_classes(tmp_path / "data", count=6, side=28)

    init = ("--init", weights_of("dinov2-small"))
    other = untrained(tmp_path / "random", SMALL, "--no-pretrained --data", data)

    def train(name, *flags, cache="cache"):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / cache)}
        return classify(
            SMALL,
            *init,
            "--steps 6 --data",
            data,
            "--out",
            tmp_path / name,
            *flags,
            env=environment,
        ).stderr

    assert "computing 10 images" in train("first")
    assert "computing" not in train("second")
    assert "computing 10 images" in train("other weights", *other)
    Image.new("RGB", (28, 28)).save(data / "cat/new.png")
    assert "computing 1 image of 13" in train("more", "--test-share 0")
    (data / "cat/new.png").unlink()
    for file in (tmp_path / "cache/parsimony/features").iterdir():
        file.write_bytes(file.read_bytes()[:5000].replace(b"\x3f", b"\x40"))
    assert "computing" in train("damaged")
    first = checkpoint(tmp_path / "first")["classifier.weight"]
    for name in ("second", "damaged"):
        assert (checkpoint(tmp_path / name)["classifier.weight"] == first).all()


@pytest.mark.parametrize("layer", ["layer2", "avgpool"])
def test_training_from_cached_values_is_training_from_images(tmp_path, layer):
    data = write_classes(tmp_path / "data", count=6, side=12)
    flags = ("--model resnet20 --image-size 12 --batch 4 --no-flip --crop 0 --data", data)
    flags = (*flags, *untrained(tmp_path / "start", *flags), "--steps 5 --freeze", layer)
    classify(*flags, "--out", tmp_path / "cached")
    # A clustered first layer needs the images, and a frozen one takes no gradient from it.
    classify(
        *flags, "--cluster conv1=sample --clusters 2 --lambda conv1=1e-30 --out", tmp_path / "whole"
    )
    assert (
        summary(tmp_path / "cached")["test_accuracy"]
        == summary(tmp_path / "whole")["test_accuracy"]
    )
    assert (
        relative_error(*(checkpoint(tmp_path / name)["fc.weight"] for name in ("cached", "whole")))
        < 1e-6
    )


def test_a_layer_that_the_weights_lack_is_never_frozen(tmp_path):
    arrays = load_tensors(weights_of("dinov2-small"))[0]
    save_tensors(tmp_path / "part", {k: v for k, v in arrays.items() if ".layer.3." not in k}, {})
    flags = SMALL, "--dry-run --init", tmp_path / "part"
    assert "frozen at random" in refusal(*flags, "--no-pretrained")
    assert "lacks" in refusal(*flags)


def test_patch_tokens_are_positions(tmp_path):
    data, run = write_classes(tmp_path / "data", count=5, side=28), tmp_path / "run"
    flags = "--freeze block10 --steps 3 --cluster block12=spatial --clusters 3 --report"
    classify(SMALL, flags, "--init", weights_of("dinov2-small"), "--data", data, "--out", run)
    before, after = load_tensors(weights_of("dinov2-small"))[0], checkpoint(run)
    changed = {
        name.split(".")[2]
        for name in before
        if ".layer." in name and (before[name] != after[name]).any()
    }
    assert changed == {"10", "11"} and after["block12.centers"].shape == (3, 384)
    assert "<h3>block12</h3>" in (run / "report.html").read_text()
    assert inspect("clusters", run, "--layer block12 --out", tmp_path / "c.png")["learned"]
    inspect("assign", run, "--layer block12 --out", tmp_path / "a.csv")
    assert {row["position"] for row in csv.DictReader((tmp_path / "a.csv").open())} == set("0123")
    assert len(inspect("predict", run, data / "cat")) == 5
