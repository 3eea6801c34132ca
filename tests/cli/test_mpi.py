"""Several processes on loopback."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import checkpoint, classify, command, execute, relative_error, run, summary, write_idx

MPIRUN = os.environ.get("PARSIMONY_MPIRUN")
if not MPIRUN:
    pytest.skip("needs a build with MPI", allow_module_level=True)

# Neither two nor three divides the batch, and step 3 reseeds. The images are small because, among
# millions of activations, rounding would flip a ReLU.
FLAGS = (
    "--no-report --device cpu --threads 1 --image-size 8 --batch 11 --steps 6 --clusters 9 "
    "--lambda 1 --reseed-every 3 --conv-std 0.1 --dropout 0.1 --flip"
)


def mpirun(ranks):
    options = [
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "--mca",
        "oob_tcp_if_include",
        "lo",
    ]
    return [MPIRUN, *options, "-np", str(ranks)]


def launch(ranks, *arguments, name="classify"):
    return [*mpirun(ranks), *command(name, FLAGS, *arguments)]


def assert_same_run(actual, expected):
    tensors = checkpoint(actual)
    for name, tensor in checkpoint(expected).items():
        assert relative_error(tensors[name], tensor) < 1e-4, name
    for key, value in summary(expected).items():
        if key.startswith(("train_", "test_")):
            assert summary(actual)[key] == pytest.approx(value, 1e-4)


@pytest.mark.parametrize(
    "flags",
    [
        "--cluster none",
        "--cluster sample",
        "--cluster spatial",
        "--cluster channel",
        "--cluster sample --clusters 3 --empty shrink --labeled 40",
    ],
)
def test_ranks_match_one_process(tmp_path, cifar, flags):
    classify(FLAGS, flags, "--data", cifar, "--out", tmp_path / "1")
    for ranks in (2, 3):
        output = execute(
            launch(ranks, flags, "--data", cifar, "--out", tmp_path / str(ranks))
        ).stdout
        assert output.count("run:") == 1 and summary(tmp_path / str(ranks))["processes"] == ranks
        assert_same_run(tmp_path / str(ranks), tmp_path / "1")


def test_batch_normalisation_takes_the_whole_batchs_statistics(tmp_path, cifar):
    arguments = (
        "--model resnet20 --crop 0 --steps 2 --lr 0.001 --cluster layer3=spatial --data",
        cifar,
        "--out",
    )
    classify(FLAGS, *arguments, tmp_path / "one")
    execute(launch(3, *arguments, tmp_path / "three"))
    tensors = checkpoint(tmp_path / "three")
    for name, tensor in checkpoint(tmp_path / "one").items():
        assert relative_error(tensors[name], tensor) < 1e-3, name


def test_the_autoencoder_resumes_on_another_number_of_ranks(tmp_path):
    arguments = ("--cluster sample --data", write_idx(tmp_path / "data"), "--resume --out")
    run("autoencoder", FLAGS, *arguments, tmp_path / "one")
    execute(launch(3, "--steps 2", *arguments, tmp_path / "many", name="autoencoder"))
    execute(launch(2, *arguments, tmp_path / "many", name="autoencoder"))
    assert_same_run(tmp_path / "many", tmp_path / "one")


def test_a_killed_rank_ends_the_run_and_resume_finishes_it(tmp_path, cifar):
    arguments = (
        "--cluster spatial --checkpoint-every 2 --log-every 5 --resume --data",
        cifar,
        "--out",
        tmp_path,
    )
    team = subprocess.Popen(
        launch(2, *arguments, "--steps 1000000"), stderr=subprocess.PIPE, text=True
    )
    assert any(line.startswith("step") for line in team.stderr)
    ranks = Path(f"/proc/{team.pid}/task").glob("*/children")
    os.kill(max(int(pid) for path in ranks for pid in path.read_text().split()), signal.SIGKILL)
    team.communicate(timeout=60)
    assert team.returncode != 0
    steps = checkpoint(tmp_path)["state.steps"][0] + 3
    execute(launch(2, *arguments, "--steps", steps))
    assert summary(tmp_path)["steps"] == steps


def test_one_failure_ends_every_rank_with_its_message(trained):
    assert "already holds a run" in execute(launch(3, "--out", trained), status=1).stderr


@pytest.mark.parametrize(
    "flags",
    ["--decov 1", "--cluster sample --temperature 1", "--cluster sample --unroll 1", "--batch 1"],
)
def test_options_for_one_process_are_refused(tmp_path, flags):
    assert flags.split()[-2] in execute(launch(2, flags, "--out", tmp_path), status=2).stderr


def test_every_rank_follows_the_leaders_plan(tmp_path, cifar, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    tuned = ["--tune on --resume --data", cifar, "--out", tmp_path / "tuned"]
    execute(launch(2, *tuned, "--steps 0"))
    plan = json.loads((tmp_path / "tuned" / "plan.json").read_text())
    assert {entry["shape"].split("x")[0] for entry in plan} == {"5", "6"}
    direct = [entry | {"chosen": "direct"} for entry in plan]
    (tmp_path / "tuned" / "plan.json").write_text(json.dumps(direct))
    shutil.rmtree(tmp_path / "cache")
    execute(launch(2, *tuned))
    execute(launch(2, "--disable winograd,packed --data", cifar, "--out", tmp_path / "direct"))
    actual = checkpoint(tmp_path / "tuned")
    assert all((actual[name] == t).all() for name, t in checkpoint(tmp_path / "direct").items())


@pytest.mark.parametrize(("ranks", "count", "k"), [(2, 5001, 40), (3, 5001, 40), (3, 2, 2)])
def test_kmeans_has_one_processs_bits(tmp_path, ranks, count, k):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).standard_cauchy((count, 24)).astype("f4"))
    words = command("kmeans", tmp_path / "x.npy", "--device cpu -k", k, "--out")
    execute([*words, tmp_path / "one"])
    execute([*mpirun(ranks), *words, tmp_path / "many"])
    for name in ("centers.npy", "labels.npy"):
        assert (tmp_path / "many" / name).read_bytes() == (tmp_path / "one" / name).read_bytes()
    assert summary(tmp_path / "many")["inertia"] == summary(tmp_path / "one")["inertia"]
