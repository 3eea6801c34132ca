"""--tune on the CPU, against a real clock."""

import json
import os
import re
import shutil
import subprocess

import pytest
from helpers import BIN, ROOT, checkpoint, classify, command, execute, refusal, run, summary

FLAGS = "--batch 10 --cluster sample --clusters 4 --conv-std 0.1 --tune on"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "parsimony"


@pytest.fixture
def train(cifar, cache):
    return lambda out, *more: classify(FLAGS, "--data", cifar, "--out", out, *more).stderr


def plan_of(folder):
    return json.loads((folder / "plan.json").read_text())


def bits(folder):
    return {name: array.tobytes() for name, array in checkpoint(folder).items()}


def slow_down(path):
    """Rewrites a plan to choose what no clock would, and returns it."""
    plan = [entry | {"chosen": "direct"} for entry in json.loads(path.read_text())]
    path.write_text(json.dumps(plan))
    return plan


def test_a_plan_times_every_candidate_and_is_cached(tmp_path, train):
    assert "8 choices; 8 measured now" in train(tmp_path / "a", "--steps 2")
    for entry in plan_of(tmp_path / "a"):
        times = entry["microseconds"]
        winograd = set() if "x3 to" in entry["shape"] else {"winograd-2", "winograd-4"}
        assert set(times) == winograd | {"packed", "direct"} and "dropped" not in entry
        assert 0 < times[entry["chosen"]] <= 1.06 * min(times.values())
    assert summary(tmp_path / "a")["own_kernels_percent"] == 100
    assert "0 measured now" in train(tmp_path / "b", "--steps 2")
    assert plan_of(tmp_path / "b") == plan_of(tmp_path / "a")
    assert bits(tmp_path / "b") == bits(tmp_path / "a")


def test_a_cpu_is_not_tuned_unless_asked(tmp_path, train, cache):
    train(tmp_path / "run", "--steps 1 --tune auto")
    assert not (tmp_path / "run" / "plan.json").exists() and not cache.exists()


def test_a_resume_keeps_its_plan_and_its_bits_without_the_cache(tmp_path, train, cache):
    train(tmp_path / "broken", "--steps 0")
    plan = slow_down(tmp_path / "broken" / "plan.json")
    for steps in (2, 5):
        shutil.rmtree(cache)
        assert "0 measured now" in train(tmp_path / "broken", "--resume --steps", steps)
    assert plan_of(tmp_path / "broken") == plan
    train(tmp_path / "whole", "--steps 5 --tune off --disable winograd,packed")
    train(tmp_path / "by-rule", "--steps 5 --tune off")
    assert bits(tmp_path / "broken") == bits(tmp_path / "whole") != bits(tmp_path / "by-rule")


def test_a_sweep_has_one_plan_also_for_runs_that_come_later(tmp_path, train, cache):
    train(tmp_path / "sweep", "--steps 1 --threads 1 --sweep seed 0 1")
    assert plan_of(tmp_path / "sweep" / "seed=0") == plan_of(tmp_path / "sweep" / "seed=1")
    shutil.rmtree(tmp_path / "sweep" / "seed=0")
    plan = slow_down(tmp_path / "sweep" / "seed=1" / "plan.json")
    shutil.rmtree(cache)
    train(tmp_path / "sweep", "--steps 1 --threads 1 --sweep seed 0 1 2")
    assert all(plan_of(folder) == plan for folder in (tmp_path / "sweep").iterdir())


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda text: re.sub(r'"device": ".*"', '"device": "Tesla T4"', text), "Tesla T4"),
        (lambda text: text[:100], "is damaged"),
    ],
)
def test_a_foreign_or_damaged_plan_is_made_again(tmp_path, train, spoil, said):
    train(tmp_path / "run", "--steps 1")
    plan, path = plan_of(tmp_path / "run"), tmp_path / "run" / "plan.json"
    path.write_text(spoil(path.read_text()))
    notes = train(tmp_path / "run", "--steps 2 --resume")
    assert said in notes and "made again" in notes
    assert plan_of(tmp_path / "run") == plan


def test_the_users_own_plan_json_is_left_alone(tmp_path, cifar, train):
    (tmp_path / "plan.json").write_text('{"monday": "shopping"}')
    assert "not written by a run" in refusal(FLAGS, "--data", cifar, "--out", tmp_path)
    train(tmp_path, "--steps 1 --tune off")
    assert plan_of(tmp_path) == {"monday": "shopping"}


def test_a_damaged_cache_costs_only_time(tmp_path, train, cache):
    train(tmp_path / "a", "--steps 1")
    files = sorted(cache.glob("*/*"))
    renamed = re.sub(r'"chosen": ".*"', '"chosen": "gone"', files[0].read_text())
    for file, text in zip(files, [renamed, "", "[{", "{}", "[[1]]"], strict=False):
        file.write_text(text)
    assert "5 measured now" in train(tmp_path / "b", "--steps 1")
    assert "0 measured now" in train(tmp_path / "c", "--steps 1")


def test_an_unwritable_cache_costs_only_time(tmp_path, train, cache):
    cache.parent.write_text("a file where the folder should be")
    assert "cannot write to the cache" in train(tmp_path / "run", "--steps 1")
    assert len(plan_of(tmp_path / "run")) == 8


def test_processes_can_share_a_cache(tmp_path, cifar, cache):
    words = command("classify", FLAGS, "--no-report --device cpu --threads 1 --steps 1 --data")
    runs = [subprocess.Popen([*words, cifar, "--out", tmp_path / name]) for name in "abc"]
    assert [process.wait() for process in runs] == [0, 0, 0]
    assert not any("dropped" in entry for name in "abc" for entry in plan_of(tmp_path / name))
    assert [file.suffix for file in cache.glob("*/*")] == [".json"] * 8


def test_a_signal_stops_tuning(tmp_path, cifar, cache):
    words = command("classify", FLAGS, "--device cpu --batch 500 --data", cifar, "--out", tmp_path)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("tuning:"))
        process.terminate()
        assert "while tuning" in process.stderr.read()
    assert process.returncode == 1


def test_a_kill_while_tuning_blames_no_kernel(tmp_path, cifar, train):
    words = command("classify", FLAGS, "--device cpu --data", cifar, "--out", tmp_path / "run")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("tuning: 2/"))
        process.kill()
    assert "warning" not in train(tmp_path / "again", "--steps 1")
    assert not any("dropped" in entry for entry in plan_of(tmp_path / "again"))


needs_bench = pytest.mark.skipif(not (BIN / "parsimony-bench").exists(), reason="not built")


@needs_bench
def test_every_operation_has_a_benchmark():
    headers = "".join(path.read_text() for path in (ROOT / "kernels").rglob("*.h"))
    declared = re.findall(r"^PARSIMONY_(?:TYPED_)?KERNELS\((\w+)\)", headers, re.MULTILINE)
    assert run("bench", "--device cpu --list-operations").stdout.split() == sorted(declared)


@needs_bench
def test_the_benchmarks_time_each_candidate_and_write_a_plan(tmp_path, cache):
    output = run(
        "bench",
        "--device cpu --tune on --benchmark_min_time=0.001 --benchmark_format=json",
        "--benchmark_filter=^conv/cifarnet/conv3/forward --plan-out",
        tmp_path / "plan.json",
    ).stdout
    names = [row["name"].split("/")[4] for row in json.loads(output)["benchmarks"]]
    assert names == ["manual_time", "winograd-4", "winograd-2", "packed", "direct"]
    (entry,) = plan_of(tmp_path)
    assert entry["shape"] == "100x8x8x32 to 64, 5x5, pad 2, bias"


def test_the_report_puts_our_best_beside_cudnns(tmp_path):
    times = {"mma-128x64": 30, "wgmma-256x64": 20, "cudnn-graph-1": 50, "cudnn-legacy-1": 40}
    entry = {"operation": "ConvForward", "shape": "s", "chosen": "wgmma-256x64", "device": "d"}
    plan = [entry | {"microseconds": times, "dropped": {"direct": "its result is off by 1"}}]
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    words = [os.environ.get("PYTHON", "python3"), ROOT / "benchmarks" / "plan_table.py"]
    output = execute([*words, tmp_path / "plan.json"], status=1).stdout
    assert "| ConvForward | s | wgmma-256x64 | 20.0 | cudnn-legacy-1 | 40.0 | 2.00 |" in output
    assert "direct, for ConvForward s: its result is off by 1" in output
