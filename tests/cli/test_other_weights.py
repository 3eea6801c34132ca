"""The same weights, as timm, transformers and the hub save them."""

import re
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
    untrained,
    write_classes,
)


def features(tmp_path, name, flags, init):
    """The weights that a run starts from, below its last layer."""
    data = tmp_path / "data" if (tmp_path / "data").exists() else write_classes(tmp_path / "data")
    classify(flags, "--batch 2 --steps 0 --data", data, "--init", init, "--out", tmp_path / name)
    arrays = checkpoint(tmp_path / name)
    shutil.rmtree(tmp_path / name)
    return {
        k: v for k, v in arrays.items() if not re.match(r"state|input|fc\.|classifier|.*tracked", k)
    }


def are_equal(a, b):
    return a.keys() == b.keys() and all((a[name] == b[name]).all() for name in a)


def as_timm(arrays):
    renamed = {}
    for name, array in arrays.items():
        if "query" in name:
            array = np.concatenate(
                [arrays[name.replace("query", part)] for part in ("query", "key", "value")]
            )
        for old, new in (
            ("embeddings.cls_token", "cls_token"),
            ("embeddings.position_embeddings", "pos_embed"),
            ("embeddings.patch_embeddings.projection", "patch_embed.proj"),
            ("encoder.layer", "blocks"),
            ("attention.attention.query", "attn.qkv"),
            ("attention.output.dense", "attn.proj"),
            (r"layer_scale(.).lambda1", r"ls\1.gamma"),
            ("^layernorm", "norm"),
        ):
            name = re.sub(old, new, name)
        if not re.search(r"\.key|\.value|mask", name):
            renamed[name] = array
    return renamed


def test_dinov2_under_other_names(tmp_path):
    flags = "--model dinov2-small --image-size 14"
    ours = features(
        tmp_path,
        "a",
        flags,
        untrained(
            tmp_path / "start",
            flags,
            "--no-pretrained --batch 2 --data",
            write_classes(tmp_path / "data"),
        )[1],
    )
    head = {
        "classifier.weight": np.ones((2, 768), np.float32),
        "classifier.bias": np.ones(2, np.float32),
    }
    snapshot = tmp_path / "models--someone--dinov2/snapshots" / ("0" * 40)
    snapshot.mkdir(parents=True)
    (snapshot.parents[1] / "refs").mkdir()
    (snapshot.parents[1] / "refs/main").write_text("0" * 40)
    for arrays, init in (
        (as_timm(ours), snapshot),
        ({f"dinov2.{k}": v for k, v in ours.items()} | head, snapshot.parents[1]),
    ):
        save_tensors(snapshot / "model.safetensors", arrays, {})
        assert are_equal(features(tmp_path, "b", flags, init), ours)
    save_tensors(
        snapshot / "model.safetensors",
        as_timm(ours) | {"reg_token": np.ones((1, 4, 384), np.float32)},
        {},
    )
    assert "another network" in refusal(
        flags, "--dry-run --init", snapshot, "--data", tmp_path / "data"
    )


@pytest.mark.parametrize("depth", [18, 50])
def test_a_resnet_of_transformers_gives_its_features(tmp_path, depth):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from test_transformers import input_of

    sizes = (
        {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
        if depth == 18
        else {}
    )
    theirs = transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes)).eval()
    theirs.save_pretrained(tmp_path / "saved", max_shard_size="30MB")
    data, run = write_classes(tmp_path / "data", count=1, side=32), tmp_path / "run"
    classify(
        f"--model resnet{depth} --image-size 32 --steps 0 --batch 2 --test-share 0 --data",
        data,
        "--init",
        tmp_path / "saved",
        "--out",
        run,
    )
    inspect("features", run, "--layer avgpool --out", tmp_path / "x.npy")
    with torch.no_grad():
        expected = theirs.resnet(input_of(run, sorted(data.glob("*/*")))).pooler_output.flatten(1)
    assert relative_error(np.load(tmp_path / "x.npy"), expected.numpy()) < 1e-4


def test_a_run_inherits_how_its_ancestor_read_images(tmp_path):
    flags = ("--data", write_classes(tmp_path / "data"), "--steps 0 --batch 2")
    init = untrained(tmp_path / "first", "--fit pad --bit-depth 12", *flags[:2])
    for name, more, expected in (
        ("kept", "", ("pad", "12")),
        ("given", "--fit crop", ("crop", "12")),
    ):
        classify(*flags, *init, more, "--out", tmp_path / name)
        about = load_tensors(tmp_path / name / "checkpoint.safetensors")[1]
        assert (about["fit"], about["bit_depth"]) == expected


@pytest.mark.parametrize("again", ["--sweep seed 0 1", "--resume"])
def test_runs_from_other_weights_are_not_passed_off(tmp_path, again):
    data = ("--batch 2 --data", write_classes(tmp_path / "data"))
    flags = (
        *data,
        again,
        "--steps 1 --init",
        tmp_path / "init.safetensors",
        "--out",
        tmp_path / "runs",
    )
    shutil.copy(untrained(tmp_path / "0", *data)[1], tmp_path / "init.safetensors")
    for _ in range(2):
        classify(*flags)
    shutil.copy(untrained(tmp_path / "1", *data, "--seed 1")[1], tmp_path / "init.safetensors")
    assert "began from other weights" in refusal(*flags)
