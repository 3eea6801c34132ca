"""--precision bf16, as a user meets it."""

import json

import pytest
from helpers import checkpoint, classify, inspect, summary

MODELS = {
    "cifarnet": "--cluster spatial --clusters 4 --conv-std 0.1",
    "resnet20": "--cluster layer2=channel --clusters 4 --lr 0.005",
}


@pytest.mark.parametrize("model", MODELS)
def test_a_run_learns_resumes_to_the_bit_and_opens_at_any_precision(tmp_path, cifar, model):
    flags = (
        f"--model {model} {MODELS[model]} --precision bf16 --batch 20 --schedule step --warm-up 0"
    )
    classify(flags, "--steps 60 --data", cifar, "--out", tmp_path / "whole")
    classify(flags, "--steps 23 --data", cifar, "--out", tmp_path / "parts")
    classify("--resume --steps 60 --out", tmp_path / "parts")
    whole, parts = checkpoint(tmp_path / "whole"), checkpoint(tmp_path / "parts")
    assert all((whole[name] == parts[name]).all() for name in whole if "metric" not in name)
    assert {array.dtype.name for name, array in whole.items() if "weight" in name} == {"float32"}
    assert "bf16" in summary(tmp_path / "whole")["hardware"]
    for precision in ("fp32", "bf16"):
        assert inspect("evaluate", tmp_path / "whole", "--precision", precision)["accuracy"] > 70
    classify("--resume --steps 61 --precision fp32 --out", tmp_path / "parts")
    assert "fp32" in summary(tmp_path / "parts")["hardware"]


def test_resnet50_needs_under_two_thirds_of_the_memory(cifar):
    flags = "--model resnet50 --dry-run --json --image-size 224 --precision"
    need = {
        p: json.loads(classify(flags, p, "--data", cifar).stdout)["memory_bytes"]
        for p in ("fp32", "bf16")
    }
    assert need["bf16"] < 0.65 * need["fp32"]
