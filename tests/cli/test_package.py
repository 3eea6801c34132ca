"""The PyTorch package, as the wheel installs it."""

import os
import re
import socket
import subprocess
import sys

import numpy as np
import pytest
from helpers import (
    BIN,
    ROOT,
    checkpoint,
    cifar_batch,
    classify,
    execute,
    relative_error,
    write_classes,
)
from wheel import installed_wheel

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def site():
    return installed_wheel()


def python(site, *words):
    return execute(
        [sys.executable, "-B", *words], cwd=site, env=os.environ | {"PYTHONPATH": str(site)}
    ).stdout


def test_it_shares_no_names_with_pytorch(site):
    modules = list(site.glob("parsimony*/_*.so"))
    assert len(modules) == 2
    for module in modules:
        names = execute(["nm", "--dynamic", "--defined-only", module]).stdout
        assert "PyInit_" in names and not re.search(r" (cuda|cublas|_ZN9parsimony3cpu)", names)


def test_the_packages_own_tests(site):
    words = ["-m", "pytest", "-q", ROOT / "tests/package", "-m", "not gpu"]
    assert " passed" in python(site, *words)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_packages_tests_on_a_gpu(site):
    assert " passed" in python(site, "-m", "pytest", "-q", ROOT / "tests/package", "-m", "gpu")


@pytest.mark.parametrize(
    "script",
    [
        "import parsimony_torch._ops as o; print(*o._checker.command(o._kernels.__file__))",
        "import parsimony_programs as p; print(p.EXECUTABLE, '--parsimony-checker')",
    ],
    ids=["parsimony_torch", "parsimony"],
)
def test_the_checker_starts_and_answers(site, script):
    if "absent/cuda.cpp" in (BIN.parent / "build.ninja").read_text():
        pytest.skip("needs a build with CUDA")
    words = python(site, "-c", script).split()
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs, subprocess.Popen(words, stdin=theirs) as checker:
        theirs.close()
        ours.send(b"another-build 0 0 general Type\n\n\nbytes")
        answer = ours.recv(999)
    assert answer == b"unable it is of another build"
    assert checker.returncode == 0


def test_the_torchvision_example(site, tmp_path):
    losses = re.findall(
        r"loss ([\d.]+)",
        python(site, ROOT / "examples/torchvision_resnet.py", write_classes(tmp_path), 6),
    )
    assert float(losses[-1]) < float(losses[0]) / 2


@pytest.mark.parametrize("mode", ["sample", "spatial", "channel"])
def test_cifarnet_learns_as_in_the_engine(site, tmp_path, cifar, monkeypatch, mode):
    monkeypatch.syspath_prepend(site)
    from parsimony_torch import cluster_loss

    from benchmarks.networks import cifarnet

    flags = (
        "--batch 30 --no-shuffle --clusters 3 --lambda 1 --conv-std 0.1 --reseed-every 0",
        "--resume --cluster",
        mode,
        "--data",
        cifar,
        "--out",
        tmp_path,
    )
    classify("--steps 1", *flags)
    t = {name: torch.tensor(array) for name, array in checkpoint(tmp_path).items()}
    start = {name: t[name].numpy().copy() for name in t if "state.velocity." + name in t}
    sgd = torch.optim.SGD([t[name].requires_grad_() for name in start], 0.01, 0.9)
    for name in start:
        sgd.state[t[name]]["momentum_buffer"] = t["state.velocity." + name]
    for pixels, labels in map(cifar_batch, (1, 2, 3)):
        outputs = cifarnet(t, (torch.tensor(pixels).view(-1, 3, 32, 32) - t["input.mean"]) / 255)
        loss = torch.nn.functional.cross_entropy(outputs["fc2"], torch.tensor(labels))
        sgd.zero_grad()
        (
            loss + sum(cluster_loss(y, t[layer + ".centers"], mode) for layer, y in outputs.items())
        ).backward()
        sgd.step()
    classify("--steps 4", *flags)
    for name, first in start.items():
        assert (
            relative_error(np.asarray(t[name].detach()) - first, checkpoint(tmp_path)[name] - first)
            < 1e-2
        ), name
