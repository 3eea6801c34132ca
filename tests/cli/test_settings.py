"""Flags, config files and presets."""

import json
from pathlib import Path

import pytest
from helpers import (
    BIN,
    ROOT,
    checkpoint,
    classify,
    contents,
    refusal,
    run,
    summary,
    write_cifar,
    write_idx,
)


@pytest.mark.parametrize(
    "name",
    [
        path.name.removeprefix("parsimony-")
        for path in BIN.glob("parsimony-*")
        if "test" not in path.name
    ],
)
def test_help_and_version(name):
    assert "Examples:" in run(name, "--help").stdout
    assert run(name, "--version").stdout.startswith(f"parsimony-{name} 0.")


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--alpha nan", "--alpha"),
        ("--lr inf", "--lr"),
        ("--batch 0", "--batch"),
        ("--steps 1.5", "--steps"),
        ("--clustre sample", "--clustre"),
        ("--cluster rows", "rows"),
        ("--cluster sample --lambda 1,2,3", "--lambda has 3"),
        ("--cluster sample,spatial", "--cluster has 2"),
        ("--preset cifar11", "cifar10-sample"),
        ("--temperature 1", "--temperature"),
        ("--cluster sample --temperature -1", "--temperature"),
        ("--unroll 2", "--unroll"),
        ("--labeled 3", "--labeled"),
        ("--labeled 99999", "--labeled"),
        ("--unlabeled .", "--unlabeled"),
        ("--model autoencoder", "--model"),
    ],
)
def test_wrong_usage_is_named(tmp_path, flags, named):
    assert named in refusal(flags, "--out", tmp_path / "run", status=2)
    assert not (tmp_path / "run").exists()


def test_a_misspelt_config_key_is_named(tmp_path):
    (tmp_path / "my.toml").write_text("steps = 3\nalhpa = 0.5\n")
    assert "line 2: alhpa" in refusal("--dry-run --config", tmp_path / "my.toml", status=2)


def test_flags_beat_the_config_which_beats_the_preset(tmp_path, cifar):
    (tmp_path / "my.toml").write_bytes(
        "\ufeffsteps = 3\r\nclusters = 4  # few\r\n\r\nlambda = [1, 0, 0, 0, 0]\r\n".encode()
    )
    classify(
        "--steps 1 --config",
        tmp_path / "my.toml",
        "--preset cifar10-spatial --data",
        cifar,
        "--out",
        tmp_path / "run",
    )
    assert summary(tmp_path / "run")["steps"] == 1
    assert {
        name: t.shape for name, t in checkpoint(tmp_path / "run").items() if "centers" in name
    } == {"conv1.centers": (4, 32)}


def test_a_saved_config_repeats_the_run(tmp_path):
    data = write_cifar(tmp_path / 'odd #1, "name" é')
    flags = (
        "--steps 3 --batch 7 --seed 5 --flip --no-shuffle "
        "--cluster spatial,none,channel,sample,sample --lr 0.0123456789"
    )
    classify("--data", Path(data.name), "--out first", flags, cwd=tmp_path)
    run("classify", "--config", tmp_path / "first" / "config.toml", "--out", tmp_path / "second")
    first, second = contents(tmp_path / "first"), contents(tmp_path / "second")
    assert all(
        first[name] == second[name]
        for name in ("config.toml", "checkpoint.safetensors", "metrics.jsonl")
    )


@pytest.mark.parametrize(
    "preset",
    sorted(
        path.stem
        for pattern in ("workflows/presets/*", "models/recipes/*")
        for path in ROOT.glob(pattern)
    ),
)
def test_every_preset_has_a_plan(cifar, preset):
    name = "autoencoder" if preset.startswith(("mnist", "autoencoder")) else "classify"
    preset = "resnet20,concepts" if preset == "concepts" else preset
    assert (
        json.loads(run(name, "--dry-run --json --preset", preset, "--data", cifar).stdout)[
            "parameters"
        ]
        > 0
    )


def test_a_dry_run_says_where_each_setting_came_from(tmp_path, cifar):
    (tmp_path / "my.toml").write_text("momentum = 0.5")
    flags = ("--dry-run --preset cifar10-resnet20 --optimizer adamw --config", tmp_path / "my.toml")
    result = run("classify", *flags, "--json --data", cifar)
    origins = {name: one["from"] for name, one in json.loads(result.stdout)["settings"].items()}
    assert origins["lr"].startswith("resnet20's recipe, line") and origins["lr"].endswith(
        "when adamw"
    )
    assert origins["epochs"].startswith("preset cifar10-resnet20, line")
    assert origins["momentum"] == f"{tmp_path}/my.toml, line 1"
    assert (origins["optimizer"], origins["alpha"]) == ("the command line", "the default")
    assert "recipe: when adamw, lr 0.001" in result.stderr


def test_cuda_is_never_silently_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA" in refusal("--device cuda --out", tmp_path / "run")


def test_the_embedded_sample_is_learned(tmp_path):
    result = json.loads(classify("--preset demo --steps 150 --json --out", tmp_path).stdout)
    assert result == summary(tmp_path)
    assert result["test_accuracy"] > 70
    last = json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[-1])
    assert last["step"] == 150 and last["layers"]["conv1"]["clusters_in_use"] > 1


def test_the_autoencoder_learns(tmp_path):
    data = write_idx(tmp_path / "data")
    for steps in (0, 200):
        run(
            "autoencoder",
            "--data",
            data,
            "--out",
            tmp_path / str(steps),
            "--cluster sample --batch 20 --steps",
            steps,
        )
    assert summary(tmp_path / "200")["test_error"] < summary(tmp_path / "0")["test_error"] / 2
    assert sum("centers" in name for name in checkpoint(tmp_path / "200")) == 7
    assert "Reconstructions" in (tmp_path / "200" / "report.html").read_text()
