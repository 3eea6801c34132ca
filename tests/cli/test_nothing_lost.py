"""Near-miss weights, second sweeps, outputs on other files, and interrupted runs."""

import csv
import json
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from helpers import (
    checkpoint,
    classify,
    command,
    contents,
    inspect,
    load_tensors,
    refusal,
    run,
    save_tensors,
    summary,
    weights_of,
    write_classes,
)

SMALL = "--model resnet20 --image-size 8 --batch 4"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("data"), "abc", 10)


@pytest.fixture(scope="module")
def small_run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    classify(SMALL, "--steps 3 --validation 0.2 --report --data", data, "--out", folder)
    return folder


@pytest.fixture(scope="module")
def weights(small_run):
    return {
        name: t
        for name, t in checkpoint(small_run).items()
        if not name.startswith(("state", "input"))
    }


def test_a_prefix_is_taken_off(tmp_path, data, weights):
    save_tensors(
        tmp_path / "init",
        {
            ("" if name.startswith("fc") else "net.backbone.") + name: t
            for name, t in weights.items()
        },
        {},
    )
    classify(
        SMALL, "--steps 0 --init", tmp_path / "init", "--data", data, "--out", tmp_path / "run"
    )
    assert all(
        np.array_equal(checkpoint(tmp_path / "run")[name], weights[name])
        for name in ("conv1.weight", "layer3.2.bn2.bias", "fc.weight")
    )


NEAR_MISSES = {
    "another network": lambda w: w | {"layer1.3.conv1.weight": w["layer1.2.conv1.weight"]},
    "twice": lambda w: {
        f"{owner}.{name}": t for name, t in w.items() for owner in ("student", "teacher")
    },
    "rename its tensors": lambda w: {
        name.replace("downsample", "shortcut"): t for name, t in w.items()
    },
    "below its last layer": lambda w: {
        name.replace("bn", "n").replace("conv", "c").replace("layer", "l"): t
        for name, t in w.items()
    },
    "lacks resnet20's layer1.2": lambda w: {
        name: t for name, t in w.items() if "layer1.2" not in name
    },
}


@pytest.mark.parametrize("cause", NEAR_MISSES)
def test_near_misses_are_refused(tmp_path, data, weights, cause):
    save_tensors(tmp_path / "init", NEAR_MISSES[cause](weights), {})
    assert cause in refusal(
        SMALL, "--pretrained --init", tmp_path / "init", "--data", data, "--out", tmp_path / "run"
    )
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "rate"), [("", 0.001), ("--model resnet50", 0.001), ("--lr 0.06", 0.06)]
)
def test_adamw_has_a_rate_of_its_own(tmp_path, data, flags, rate):
    classify(
        "--preset photos --no-pretrained --image-size 8 --steps 0 --optimizer adamw",
        flags,
        "--data",
        data,
        "--out",
        tmp_path,
    )
    assert f"\nlr = {rate}\n" in (tmp_path / "config.toml").read_text()


def test_batch_norm_of_one_value(data):
    flags = "--model resnet18 --image-size 32 --batch 1 --dry-run"
    assert "one value" in refusal(flags, status=2)
    assert (
        "layer4"
        in classify(flags, "--freeze layer4 --data", data, "--init", weights_of("resnet18")).stdout
    )


def test_a_second_sweep_never_passes_off_the_firsts_results(tmp_path, data, small_run):
    sweep = (SMALL, "--sweep seed 0 1 --data", data, "--out", tmp_path)
    classify(*sweep, "--steps 2 --lr 0.01")
    before = contents(tmp_path / "seed=0")
    for flags, setting in [
        (["--steps 2"], "--lr"),
        (["--steps 4 --lr 0.01"], "--steps"),
        (["--steps 2 --lr 0.01 --init", small_run / "checkpoint.safetensors"], "--init"),
    ]:
        assert f"it has {setting}" in refusal(*sweep, *flags)
    classify(*sweep, "--steps 2 --lr 0.01")
    assert contents(tmp_path / "seed=0") == before


def test_a_sweep_is_checked_before_any_training(tmp_path, data, small_run):
    common = (SMALL, "--steps 1 --data", data, "--out", tmp_path / "runs")
    assert "twice" in refusal(*common, "--sweep lr 0.01 1e-2", status=2)
    assert "missing" in refusal(
        *common, "--sweep init", small_run / "checkpoint.safetensors", tmp_path / "missing"
    )
    assert not (tmp_path / "runs").exists()


def test_a_failure_is_no_divergence_whatever_it_is_called(tmp_path, data):
    out = tmp_path / "why-it-diverged"
    (out / "seed=1" / ".lock").mkdir(parents=True)
    assert "1 of 2 runs failed" in refusal(
        SMALL, "--steps 1 --sweep seed 0 1 --data", data, "--out", out
    )


def test_out_replaces_only_what_the_command_makes(tmp_path, data, small_run):
    other = shutil.copytree(small_run, tmp_path / "other")
    (tmp_path / "link").symlink_to(other / "config.toml")
    photo, weights = tmp_path / "photo", tmp_path / "weights.bin"
    shutil.copy(data / "a/0.png", photo)
    shutil.copy(other / "checkpoint.safetensors", weights)
    for words, out in [
        (["clusters", small_run, "-k 2"], data / "a/0.png"),
        (["predict", small_run, photo], photo),
        (["features", small_run], other / "checkpoint.safetensors"),
        (["assign", small_run], tmp_path / "link"),
        (["assign", small_run], weights),
        (["report", small_run], other / "report.html"),
        (["compare", small_run], small_run / "report.html"),
    ]:
        before = out.read_bytes()
        assert "would be replaced" in refusal(*words, "--out", out, name="inspect", status=2)
        assert out.read_bytes() == before
    (tmp_path / "a.png.partial").write_text("mine")
    for _ in range(2):
        inspect("clusters", small_run, "-k 2 --out", tmp_path / "a.png")
    assert (tmp_path / "a.png.partial").read_text() == "mine" and not list(tmp_path.glob(".*"))


def wait_for_step(folder, step):
    log = folder / "metrics.jsonl"
    for _ in range(6000):
        if log.exists() and log.read_text().count("\n") >= step:
            return
        time.sleep(0.01)
    pytest.fail(f"the run did not reach step {step}")


def test_a_vanished_file_costs_no_step(tmp_path, data):
    own = shutil.copytree(data, tmp_path / "data")
    flags = (
        "--image-size 128 --image-memory 1 --batch 4 --lr 1e-4 --log-every 1 --test-share 0 --data",
        own,
        "--out",
    )
    process = subprocess.Popen(
        command("classify", "--device cpu --steps 100000", *flags, tmp_path / "run"),
        stderr=subprocess.PIPE,
        text=True,
    )
    wait_for_step(tmp_path / "run", 2)
    (own / "b/3.png").rename(tmp_path / "away.png")
    said = process.communicate(timeout=300)[1]
    step = int(load_tensors(tmp_path / "run/checkpoint.safetensors")[1]["step"])
    assert process.returncode == 1 and "b/3.png" in said and f"saved at step {step}" in said
    (tmp_path / "away.png").rename(own / "b/3.png")
    for folder in ("run", "unbroken"):
        classify("--resume --steps", step + 2, *flags, tmp_path / folder)
    assert (
        contents(tmp_path / "run")["checkpoint.safetensors"]
        == contents(tmp_path / "unbroken")["checkpoint.safetensors"]
    )


def test_a_kill_leaves_no_trace_of_the_abandoned_steps(tmp_path, data):
    flags = (
        "--image-size 8 --batch 4 --conv-std 0.1 --validation 0.3 --evaluate-every 1 --data",
        data,
        "--out",
        tmp_path,
    )
    classify("--steps 3", *flags)
    best, inode = (
        summary(tmp_path)["best"],
        (tmp_path / "events.out.tfevents.parsimony").stat().st_ino,
    )
    process = subprocess.Popen(
        command("classify", "--resume --steps 1000000 --checkpoint-every 0", *flags),
        stderr=subprocess.DEVNULL,
    )
    wait_for_step(tmp_path, 60)
    process.send_signal(signal.SIGKILL)
    process.wait()
    (tmp_path / "summary.json").unlink()
    assert (tmp_path / ".earlier-best.safetensors").exists()
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    watching = accumulator.EventAccumulator(str(tmp_path)).Reload()

    classify("--resume --steps 3", *flags)
    assert summary(tmp_path)["best"] == best
    classify("--resume --steps 5", *flags)
    assert [event.step for event in watching.Reload().Scalars("loss")] == [1, 2, 3, 4, 5]
    assert (tmp_path / "events.out.tfevents.parsimony").stat().st_ino == inode
    assert sorted(path.name for path in tmp_path.glob(".*")) == [".lock"]


@pytest.mark.parametrize("flags", ["--layer avgpool", "--layer layer2 --mode spatial --seed 3"])
def test_every_command_has_the_same_clusters(tmp_path, small_run, flags):
    drawn = inspect("clusters", small_run, flags, "-k 4 --members 30 --out", tmp_path / "a.png")
    inspect("assign", small_run, flags, "-k 4 --out", tmp_path / "a.csv")
    assigned = {
        (row["path"], int(row.get("position", 0))): int(row["cluster"])
        for row in csv.DictReader((tmp_path / "a.csv").open())
    }
    members = {
        (m["path"], m["row"]): one["cluster"] for one in drawn["clusters"] for m in one["members"]
    }
    assert len(members) >= summary(small_run)["train_count"] and members.items() <= assigned.items()


def test_features_of_a_folder_without_splits(tmp_path, data, small_run):
    for folder, count in ((data, 30), (data / "a", 10)):
        assert (
            inspect("features", small_run, "--data", folder, "--out", tmp_path / "x.npy")["rows"]
            == count
        )


def test_names_in_any_script_are_drawn_or_said_to_have_no_font(tmp_path):
    classify(
        "--steps 0 --data",
        write_classes(tmp_path / "data", ("قطة", "\U0010fffd")),
        "--out",
        tmp_path / "run",
    )
    result = run("inspect", "clusters", tmp_path / "run", "-k 2 --json --out", tmp_path / "a.png")
    assert len(json.loads(result.stdout)["clusters"]) == 2
    assert "no font here has all the letters of '\U0010fffd" in result.stderr
