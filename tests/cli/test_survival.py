"""A run is never lost."""

import random
import resource
import signal
import subprocess
import time

import pytest
from helpers import (
    checkpoint,
    classify,
    command,
    contents,
    limited,
    refusal,
    write_classes,
    write_idx,
)

BUSY = (
    "--no-report --device cpu --threads 1 --cluster sample --clusters 6 --batch 7 "
    "--dropout 0.2 --flip --reseed-every 9 --log-every 3 --checkpoint-every 5 --resume"
)


def start(*arguments):
    return subprocess.Popen(
        command("classify", BUSY, *arguments),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_for_a_step(process):
    assert any(line.startswith("step") for line in process.stderr)


def test_killed_runs_end_with_the_same_bits(tmp_path, cifar):
    arguments = ("--data", cifar, "--steps 400 --out")
    classify(BUSY, *arguments, tmp_path / "unbroken")
    moments = random.Random(0)
    for number in [signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT] + [
        signal.SIGKILL
    ] * 4:
        process = start(*arguments, tmp_path / "broken")
        wait_for_a_step(process)
        time.sleep(moments.uniform(0, 0.02))
        process.send_signal(number)
        message = process.communicate()[1]
        if number != signal.SIGKILL:
            assert (
                f"at step {checkpoint(tmp_path / 'broken')['state.steps'][0]} and saved" in message
            )
    with (tmp_path / "broken" / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"step": 399, "lo')
    classify(BUSY, *arguments, tmp_path / "broken")
    broken, unbroken = contents(tmp_path / "broken"), contents(tmp_path / "unbroken")
    assert broken.keys() == unbroken.keys()
    assert all(
        broken[name] == unbroken[name] for name in ("checkpoint.safetensors", "metrics.jsonl")
    )


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, cifar):
    classify(BUSY, "--data", cifar, "--steps 5 --out", tmp_path)
    before = contents(tmp_path)
    assert "checkpoint" in refusal(
        "--resume --steps 10 --out", tmp_path, preexec_fn=limited(resource.RLIMIT_FSIZE, 100_000)
    )
    after = contents(tmp_path)
    assert (
        after.keys() == before.keys()
        and after["checkpoint.safetensors"] == before["checkpoint.safetensors"]
    )


def test_divergence_names_its_step_and_keeps_the_checkpoint(tmp_path, cifar):
    message = refusal(
        "--data", cifar, "--lr 1e6 --conv-std 1 --steps 50 --checkpoint-every 1 --out", tmp_path
    )
    saved = checkpoint(tmp_path)
    assert f"diverged at step {saved['state.steps'][0] + 1}" in message
    assert all((abs(tensor) < float("inf")).all() for tensor in saved.values())


def test_two_processes_cannot_share_a_folder(tmp_path, cifar):
    arguments = ("--data", cifar, "--steps 1000000 --checkpoint-every 0 --out", tmp_path)
    first = start(*arguments)
    try:
        wait_for_a_step(first)
        assert "in use" in refusal(BUSY, *arguments)
    finally:
        first.kill()
        first.communicate()


def test_an_unwritable_folder_is_found_first(tmp_path):
    (tmp_path / "file").touch()
    assert "cannot write to --out" in refusal("--data absent --out", tmp_path / "file" / "run")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("", "already holds a run"),
        ("--resume --model alexnet", "--model"),
        ("--resume --lr 0.5", "--lr"),
        ("--resume --steps 3", "past --steps"),
    ],
)
def test_another_run_is_not_overwritten(trained, flags, reason):
    before = contents(trained)
    assert reason in refusal("--out", trained, flags)
    assert contents(trained) == before


def test_resume_refuses_other_data(tmp_path, trained):
    before = contents(trained)
    assert "other data" in refusal(
        "--resume --out", trained, "--data", write_idx(tmp_path / "data")
    )
    assert contents(trained) == before


def test_init_replaces_the_last_layer_and_names_a_wrong_shape(tmp_path, trained):
    init, data = trained / "checkpoint.safetensors", tmp_path / "data"
    from_cifar = classify(
        "--init", init, "--steps 0 --data", write_classes(data), "--out", tmp_path / "tuned"
    ).stderr
    assert "fc2.weight (replaced: 10 outputs in the file, 2 here)" in from_cifar
    assert (
        checkpoint(tmp_path / "tuned")["conv2.weight"] == checkpoint(trained)["conv2.weight"]
    ).all()
    assert "fc1.weight has shape" in refusal(
        "--init", init, "--image-size 16 --data", data, "--out", tmp_path / "small"
    )
