"""Sweeps, the pages that compare runs, TensorBoard, and figures."""

import json
import shutil
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from helpers import ODD_NAMES, classify, contents, inspect, refusal, summary, write_classes
from PIL import Image

COMMON = (
    "--steps 6 --batch 5 --log-every 2 --cluster sample --clusters 3 --conv-std 0.1 --image-size 8"
)
GRID = "--sweep lambda 0.1 1 --sweep seed 0 1"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    table = classify(
        COMMON, GRID, "--data", write_classes(folder / "data"), "--out", folder / "runs"
    ).stdout
    assert "lambda [0.1]" in table and "±" in table
    return folder / "runs"


def test_each_run_has_the_bits_that_it_has_alone(tmp_path, swept):
    one = swept / "lambda=1_seed=1"
    classify("--config", one / "config.toml", "--out", tmp_path)
    assert summary(one)["seed"] == 1
    assert all(
        contents(one)[name] == contents(tmp_path)[name]
        for name in ("checkpoint.safetensors", "metrics.jsonl")
    )


def test_a_sweep_resumes_what_is_unfinished(tmp_path, swept):
    runs = shutil.copytree(swept, tmp_path / "runs")
    for name in ("summary.json", "checkpoint.safetensors"):
        (runs / "lambda=1_seed=0" / name).unlink()
    classify(COMMON, GRID, "--data", swept.parent / "data", "--out", runs)
    assert summary(runs / "lambda=1_seed=1") == summary(swept / "lambda=1_seed=1")
    assert (
        contents(runs / "lambda=1_seed=0")["checkpoint.safetensors"]
        == contents(swept / "lambda=1_seed=0")["checkpoint.safetensors"]
    )


def test_a_sweep_goes_on_past_a_divergence(tmp_path):
    result = classify(COMMON, "--sweep lr 1e20 0.01 --json --out", tmp_path)
    assert "diverged" in result.stderr and json.loads(result.stdout)["unfinished"] == [
        str(tmp_path / "lr=1e20")
    ]
    assert summary(tmp_path / "lr=0.01")["steps"] == 6


@pytest.mark.parametrize(
    ("sweep", "named"),
    [
        ("lamda 1 2", "lamda"),
        ("alpha 0.5 7", "alpha"),
        ("lambda 1 1,2", "--lambda has 2"),
        ("seed", "--sweep"),
        ("seed 1 1", "twice"),
        ("out a b", "out"),
    ],
)
def test_a_bad_sweep_starts_nothing(tmp_path, sweep, named):
    assert named in refusal(COMMON, "--out", tmp_path / "runs", "--sweep", sweep, status=2)
    assert not (tmp_path / "runs").exists()


def test_the_comparison(tmp_path, swept):
    inspect("compare", swept, "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(
        part in page
        for part in ("<th>lambda</th>", "2 of 2", 'class="band', "test accuracy by lambda")
    )
    assert "<th>seed</th>" not in page and "src=" not in page


def test_tensorboard_reads_the_metrics(swept):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    folder = swept / "lambda=1_seed=0"
    loaded = events.EventAccumulator(str(folder)).Reload()
    lines = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert [(e.step, e.value) for e in loaded.Scalars("loss")] == [
        (line["step"], np.float32(line["loss"])) for line in lines
    ]
    assert loaded.Scalars("penalty/fc1")[-1].value == np.float32(
        lines[-1]["layers"]["fc1"]["penalty"]
    )


def test_a_long_run_without_a_checkpoint_has_a_small_report(tmp_path, swept):
    folder = shutil.copytree(swept / "lambda=1_seed=0", tmp_path / "run")
    for name in ("summary.json", "checkpoint.safetensors"):
        (folder / name).unlink()
    line = json.loads((folder / "metrics.jsonl").read_text().splitlines()[0])
    (folder / "metrics.jsonl").write_text(
        "".join(json.dumps(line | {"step": i}) + "\n" for i in range(142_000))
    )
    inspect("report", folder)
    page = (folder / "report.html").read_text()
    assert "no checkpoint yet" in page and "Clustering penalty" in page and len(page) < 300_000


@pytest.mark.parametrize(
    "flags", ["--mode channel", "--mode spatial --show box", "--mode spatial --show map", ""]
)
def test_figures_keep_names_as_text(tmp_path, odd_run, flags):
    for suffix in ("svg", "pdf", "png"):
        result = inspect(
            "clusters", odd_run, "--layer conv2 -k 2", flags, "--out", tmp_path / f"a.{suffix}"
        )
    texts = [
        element.text
        for element in ElementTree.parse(tmp_path / "a.svg").iter(
            "{http://www.w3.org/2000/svg}text"
        )
    ]
    assert f"cluster {result['clusters'][0]['cluster']}" in texts and ("least" in texts) == (
        "channel" in flags
    )
    assert any(name in text for text in texts for name in ODD_NAMES)
    assert np.asarray(Image.open(tmp_path / "a.png")).std() > 10
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_members_come_from_the_files(tmp_path):
    stripes = np.zeros((128, 128, 3), np.uint8)
    stripes[::2] = 255
    for path in write_classes(tmp_path / "data").glob("*/*"):
        Image.fromarray(stripes).save(path)
    classify("--steps 0 --data", tmp_path / "data", "--out", tmp_path / "run")
    inspect("clusters", tmp_path / "run", "-k 1 --out", tmp_path / "a.png")
    column = np.asarray(Image.open(tmp_path / "a.png").convert("L"))[20:120, -40]
    assert (
        (column[::2] == 0).all()
        and (column[1::2] == 255).all()
        or (column[::2] == 255).all()
        and (column[1::2] == 0).all()
    )
