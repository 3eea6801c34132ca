"""Each program, and the package's glue, on an emulated GPU that has a bad kernel."""

import csv
import json
import os
import re

import numpy as np
import pytest
from helpers import (
    BIN,
    checkpoint,
    command,
    execute,
    relative_error,
    summary,
    write_classes,
    write_cub,
)

# A wrong index may also send a later kernel to a bad address.
PLANTS = {"wrong": "is off by|ended its process", "idle": "is off by", "fault": "illegal memory"}
each_plant = pytest.mark.parametrize("plant", PLANTS)
TRAINING = "--no-report --image-size 8 --batch 4 --steps 3 --test-share 0.5"
CIFARNET = f"{TRAINING} --cluster sample --clusters 2 --lambda 0,0,0,1,0 --conv-std 0.1"


def on_cpu(name, *arguments):
    return execute(command(name, *arguments, "--device cpu"))


@pytest.fixture
def on_gpu(tmp_path):
    """Runs a program with `victim` spoilt, and holds it to naming that kernel, and no other."""

    def run(plant, victim, name, *arguments):
        flags = {"package": (), "kmeans": ("--device cuda",)}.get(
            name, ("--device cuda --precision fp32",)
        )
        words = [BIN / f"emulated-{name}", *command(name, *arguments, *flags)[1:]]
        changes = {"PARSIMONY_PLANT": f"{plant} {victim}", "XDG_CACHE_HOME": tmp_path / "cache"}
        result = execute(words, env=os.environ | changes)
        (warning,) = (line for line in result.stderr.splitlines() if "failed its check" in line)
        assert f"warning: the kernel {victim}" in warning and re.search(PLANTS[plant], warning)
        assert "in this process" not in result.stderr
        return result

    return run


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("photos"), count=4, side=8)


@pytest.fixture(scope="module")
def reference(photos, tmp_path_factory):
    run = tmp_path_factory.mktemp("reference")
    on_cpu("classify", CIFARNET, "--data", photos, "--out", run)
    return run


def assert_same_run(actual, expected):
    assert summary(actual)["device"] == "cuda"
    tensors = checkpoint(actual)
    for name, tensor in checkpoint(expected).items():
        assert relative_error(tensors[name], tensor) < 1e-3, name


@pytest.mark.parametrize(
    ("plant", "victim", "tune"),
    [
        ("wrong", "PoolForward pool", "on"),
        ("idle", "SgdStep general", "off"),
        ("fault", "ConvWeightGradient mma", "off"),
    ],
)
def test_classify(tmp_path, on_gpu, photos, reference, plant, victim, tune):
    flags = (CIFARNET, "--tune", tune, "--data", photos, "--out")
    said = on_gpu(plant, victim, "classify", *flags, tmp_path / "run").stderr
    assert "checking: GatherBatch general" in said
    assert ("runs on the CPU" in said) == victim.endswith("general")
    assert_same_run(tmp_path / "run", reference)
    assert "checking" not in on_gpu(plant, victim, "classify", *flags, tmp_path / "again").stderr


def test_a_sweeps_runs_share_the_verdicts(tmp_path, on_gpu, photos, reference):
    flags = (CIFARNET, "--tune off --sweep seed 0 1 --data", photos, "--out", tmp_path / "runs")
    assert "2 at a time" in on_gpu("fault", "PoolBackward pool", "classify", *flags).stderr
    assert_same_run(tmp_path / "runs" / "seed=0", reference)


def test_an_operation_whose_every_candidate_fails(tmp_path, photos, reference):
    words = command("classify", CIFARNET, "--precision fp32 --tune off --data", photos, "--out")
    changes = {"PARSIMONY_PLANT": "idle Matmul", "XDG_CACHE_HOME": tmp_path / "cache"}
    words = [BIN / "emulated-classify", *words[1:], tmp_path / "run"]
    assert "no GPU kernel is left for Matmul" in execute(words, env=os.environ | changes).stderr
    assert_same_run(tmp_path / "run", reference)


@each_plant
def test_autoencoder(tmp_path, on_gpu, photos, plant):
    flags = (TRAINING, "--tune off --steps 1 --data", photos, "--out")
    on_cpu("autoencoder", *flags, tmp_path / "cpu")
    on_gpu(plant, "SquaredError general", "autoencoder", *flags, tmp_path / "gpu")
    assert_same_run(tmp_path / "gpu", tmp_path / "cpu")


@each_plant
def test_inspect(on_gpu, photos, reference, plant):
    flags = ("predict", reference, photos / "cat" / "0.png", "--json")
    (expected,) = json.loads(on_cpu("inspect", *flags).stdout)
    (actual,) = json.loads(on_gpu(plant, "ConvForward direct", "inspect", *flags).stdout)
    assert actual["top"] == [pytest.approx(entry, abs=1e-4) for entry in expected["top"]]


@each_plant
def test_group(tmp_path, on_gpu, photos, reference, plant):
    def groups(folder):
        with (folder / "groups.csv").open() as file:
            return [(row["path"], row["group"]) for row in csv.DictReader(file)]

    flags = ("--groups 2 --ask 2 --init", reference, "--data", photos, "--out")
    on_cpu("group", *flags, tmp_path / "cpu")
    on_gpu(plant, "PoolForward pool", "group", *flags, tmp_path / "gpu")
    assert groups(tmp_path / "gpu") == groups(tmp_path / "cpu")
    assert len({group for _, group in groups(tmp_path / "gpu")}) == 2


@each_plant
def test_zeroshot(tmp_path, on_gpu, plant):
    data = write_cub(tmp_path / "cub", classes=20, count=2, side=4)
    attributes = np.loadtxt(data / "attributes" / "class_attribute_labels_continuous.txt")
    np.save(tmp_path / "x.npy", attributes.repeat(2, 0) / 50 - 1)
    flags = ("--protocol authors --data", data, "--split", data / "split.txt", "--features")
    flags = (*flags, tmp_path / "x.npy", "--out")
    on_cpu("zeroshot", *flags, tmp_path / "cpu")
    on_gpu(plant, "Matmul cublas", "zeroshot", *flags, tmp_path / "gpu")
    scores = [summary(tmp_path / device)["test_accuracy"] for device in ("cpu", "gpu")]
    assert scores[0] == scores[1] > 20


@each_plant
@pytest.mark.parametrize("victim", ["Assign assign", "UpdateCenters update", "SeedCenters general"])
def test_the_package(on_gpu, plant, victim):
    assert on_gpu(plant, victim, "package").stdout == "right\n"


def test_a_build_for_an_older_card_gives_right_results_on_a_newer_one(tmp_path, photos, reference):
    words = command("classify", CIFARNET, "--tune off --data", photos, "--out", tmp_path)[1:]
    card = {"PARSIMONY_CAPABILITY": "86", "PARSIMONY_NEWEST_CODE": "75"}
    assert (
        "warning" not in execute([BIN / "emulated-classify", *words], env=os.environ | card).stderr
    )
    assert_same_run(tmp_path, reference)


@pytest.mark.parametrize(
    ("plant", "victim"), [("wrong", "MoveRows"), ("idle", "MeansOfSums"), ("fault", "Assign")]
)
def test_kmeans(tmp_path, on_gpu, plant, victim):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(60, 5)).astype("f4"))
    flags = (tmp_path / "x.npy", "-k 4 --out")
    on_cpu("kmeans", *flags, tmp_path / "cpu")
    on_gpu(
        plant,
        victim + (" mma" if victim == "Assign" else " general"),
        "kmeans",
        *flags,
        tmp_path / "gpu",
    )
    for name in ("centers.npy", "labels.npy"):
        assert (tmp_path / "gpu" / name).read_bytes() == (tmp_path / "cpu" / name).read_bytes()
