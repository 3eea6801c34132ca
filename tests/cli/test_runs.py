"""A run's figures are its own, and it replaces nothing of the user's."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess

import numpy as np
import pytest
from helpers import (
    BIN,
    ROOT,
    checkpoint,
    classify,
    contents,
    inspect,
    limited,
    load_tensors,
    refusal,
    run,
    save_tensors,
    write_classes,
    write_idx,
)


@pytest.fixture
def own(tmp_path):
    data = write_classes(tmp_path / "data", ("blue", "green", "red"))
    classify("--steps 2 --batch 4 --report --data", data, "--out", tmp_path / "run")
    return tmp_path / "run"


@pytest.mark.parametrize(
    "command", ["report", "nmi -k 2", "clusters --out a.png", "features --out a.npy"]
)
def test_changed_data_gives_no_figure(tmp_path, own, command):
    before = contents(own)
    (tmp_path / "data" / "red" / "2.png").unlink()
    assert "class 'red' has 4 images, and had 5" in refusal(
        command, own, name="inspect", cwd=tmp_path
    )
    (tmp_path / "data" / "red").rename(tmp_path / "data" / "amber")
    assert "class 'amber' is new" in refusal(command, own, name="inspect", cwd=tmp_path)
    assert contents(own) == before


def test_the_rate_drops_once(tmp_path, cifar):
    flags = "--steps 4 --batch 5 --log-every 1 --lr 0.02 --lr-decay-every 3 --lr-decay 0.5"
    classify(flags, "--lr-drop-at 2 --data", cifar, "--out", tmp_path)
    lines = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert [line["learning_rate"] for line in lines] == pytest.approx([0.02, 0.02, 0.002, 0.001])


def test_resume_refuses_another_test_set(tmp_path):
    for split in ("train", "test"):
        write_classes(tmp_path / "data" / split)
    classify("--steps 1 --data", tmp_path / "data", "--out", tmp_path / "run")
    shutil.copy(tmp_path / "data/test/cat/0.png", tmp_path / "data/test/dog/0.png")
    assert "the test images or their labels differ" in refusal(
        "--resume --steps 2 --out", tmp_path / "run"
    )


def test_resume_before_the_first_checkpoint(own):
    before = contents(own)
    for name in ("checkpoint.safetensors", "summary.json", "report.html"):
        (own / name).unlink()
    classify("--resume --out", own)
    assert contents(own)["checkpoint.safetensors"] == before["checkpoint.safetensors"]


@pytest.mark.parametrize("flags", ["", "--resume"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("report.html", "<p>mine"), ("config.toml", "steps = 1"), ("metrics.jsonl", '{"step":1}')],
)
def test_the_users_own_files_are_kept(tmp_path, name, text, flags):
    (tmp_path / name).write_text(text)
    assert f"{name} was not written by a run" in refusal("--steps 1 --out", tmp_path, flags)
    assert contents(tmp_path) == {name: text.encode()}


@pytest.mark.parametrize("megabytes", [300, 400, 600, 800, 1000])
def test_a_run_is_refused_up_front_or_fits(tmp_path, megabytes):
    words = [
        BIN / "parsimony-classify",
        "--data",
        write_classes(tmp_path / "data"),
        "--out",
        tmp_path / "run",
    ]
    words += "--device cpu --threads 1 --steps 1 --batch 2 --cluster sample --clusters 800".split()  # noqa: SIM905
    result = subprocess.run(
        words,
        capture_output=True,
        text=True,
        preexec_fn=limited(resource.RLIMIT_DATA, megabytes << 20),
    )
    assert "test accuracy" in result.stdout or (
        "this run needs" in result.stderr and not (tmp_path / "run").exists()
    )
    # In between it depends on the libraries: NCCL alone maps 200 MB.
    assert (result.returncode == 0) == (megabytes == 1000) or 400 < megabytes < 1000


def test_init_matches_outputs_by_name(tmp_path, own):
    other = write_classes(tmp_path / "other", ("amber", "blue", "green"))
    said = classify(
        "--steps 0 --init",
        own / "checkpoint.safetensors",
        "--data",
        other,
        "--out",
        tmp_path / "new",
    ).stderr
    assert "fc2.weight (replaced: the file's outputs are for other classes)" in said
    tensors, metadata = load_tensors(own / "checkpoint.safetensors")
    save_tensors(tmp_path / "init", tensors, metadata | {"classes": '["red", "blue", "green"]'})
    classify(
        "--steps 0 --init",
        tmp_path / "init",
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "matched",
    )
    assert (
        checkpoint(tmp_path / "matched")["fc2.weight"] == tensors["fc2.weight"][[1, 2, 0]]
    ).all()


def test_init_uses_or_lists_everything(tmp_path, own):
    tensors = checkpoint(own) | {"input.scale": np.float32([0.5])}
    save_tensors(
        tmp_path / "init",
        {"module." + name: t for name, t in tensors.items()},
        {"channel_order": "bgr"},
    )
    said = classify(
        "--steps 0 --init",
        tmp_path / "init",
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "new",
    ).stderr
    new, metadata = load_tensors(tmp_path / "new" / "checkpoint.safetensors")
    assert "skipped: input.mean (an image belongs" in said
    assert new["input.scale"] == 0.5 and metadata["channel_order"] == "bgr"
    assert (new["input.mean"] == tensors["input.mean"][::-1]).all()
    assert (new["conv1.weight"] == tensors["conv1.weight"]).all()


def test_tables_average_only_what_belongs_together(tmp_path, own):
    copy = shutil.copytree(own, tmp_path / "copy")
    assert inspect("table", own, copy)["groups"][0]["count"] == 1
    classify("--config", own / "config.toml", "--seed 1 --out", tmp_path / "second")
    for folder, layer in ((own, "fc1"), (tmp_path / "second", "conv3")):
        inspect("nmi", folder, "-k 3 --save --layer", layer)
    (group,) = inspect("table", own, tmp_path / "second")["groups"]
    assert group["count"] == 2 and group["nmi_mean"] is None


def test_idle_clustering_flags_get_a_warning():
    assert "nothing is clustered" in classify("--dry-run --lambda 1 --clusters 20").stderr
    assert "warning" not in classify("--dry-run --lambda 1 --cluster sample").stderr


def test_the_papers_figure_is_for_the_papers_experiment(tmp_path, trained):
    run(
        "autoencoder",
        "--steps 1 --data",
        write_idx(tmp_path / "fashion"),
        "--out",
        tmp_path / "run",
    )
    assert inspect("table", tmp_path / "run")["groups"][0]["published_test"] is None
    assert "3.61" not in (tmp_path / "run" / "report.html").read_text().split("<h2>Training")[0]
    assert "81.02 at 60,000 steps" in run("inspect", "table", trained).stdout
    assert "the paper, at 60,000 steps" in (trained / "report.html").read_text()


def test_an_output_is_what_its_suffix_says(tmp_path, trained):
    assert "not jpg" in refusal(
        "clusters", trained, "--out", tmp_path / "a.jpg", name="inspect", status=2
    )


def test_a_table_saves_before_it_exits(tmp_path, cifar):
    words = [
        ROOT / "experiments/table.sh",
        "2",
        "--only",
        "cifar10-sample",
        "--seeds",
        "1",
        "--data",
        cifar.parent,
    ]
    words += ["--out", tmp_path, "--bin", BIN, "--", "--log-every", "1", "--checkpoint-every", "0"]
    with subprocess.Popen(
        words, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as table:
        assert any(re.search(r"step \d", line) for line in table.stderr)
        table.terminate()
        table.wait()
        with pytest.raises(ProcessLookupError):
            os.killpg(table.pid, signal.SIGKILL)
    assert checkpoint(tmp_path / "table2" / "cifar10-sample-0")["state.steps"][0] > 0


def test_configs_as_people_type_them(tmp_path):
    (tmp_path / "my.toml").write_text(
        "cluster = sample\rlr = .5 # half\nsteps = 0\nlambda = 1,2,3,4,.5\nlog_every=7\n"
    )
    classify("--config", tmp_path / "my.toml", "--image-size 4 --out", tmp_path / "run")
    stored = (tmp_path / "run" / "config.toml").read_text()
    assert all(
        line in stored
        for line in ('cluster = "sample"', "lr = 0.5", "[1.0,2.0,3.0,4.0,0.5]", "log-every = 7")
    )
