"""The examples, built against the installed library, and under the emulator."""

import gzip
import json
import re
import shutil

import numpy as np
import pytest
from helpers import BIN, ROOT, execute, inspect, load_tensors, relative_error, summary

HEADERS = [
    "engine/clustering/kmeans.h",
    "engine/clustering/neighbours.h",
    "models/features/features.h",
    "models/fitted/last_layer.h",
    "workflows/train.h",
]


@pytest.fixture(scope="module")
def built(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    source = shutil.copytree(ROOT / "examples", folder / "source")
    blocks = [
        re.findall("^//   (.*\n)", (ROOT / name).read_text(), re.MULTILINE) for name in HEADERS
    ]
    (source / "headers.cpp").write_text(
        "".join(f'#include "{name}"\n' for name in HEADERS)
        + "using namespace parsimony;\nint main() {"
        + "".join("{" + "".join(lines) + "}" for lines in blocks)
        + "}"
    )
    with (source / "CMakeLists.txt").open("a") as lists:
        lists.write(
            "add_executable(headers headers.cpp)\n"
            "target_link_libraries(headers parsimony::workflows)\n"
        )
    execute(
        ["cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={installed}"]
    )

    def build(name):
        execute(["cmake", "--build", folder, "--target", name])
        return folder / name

    return build


def three_steps_in_pytorch(start):
    torch = pytest.importorskip("torch")
    F = torch.nn.functional
    t = {name: torch.tensor(array, dtype=torch.float64) for name, array in start.items()}
    pixels, labels = (
        np.frombuffer(
            gzip.decompress((ROOT / f"datasets/sample/train-{name}-ubyte.gz").read_bytes()),
            np.uint8,
            offset=offset,
        )
        for name, offset in (("images-idx3", 16), ("labels-idx1", 8))
    )
    trained = [name for name in t if "state.velocity." + name in t]
    groups = [
        {"params": [t[name].requires_grad_()], "weight_decay": 1e-3 * (t[name].dim() > 1)}
        for name in trained
    ]
    sgd = torch.optim.SGD(groups, momentum=0.9, nesterov=True)
    for name in trained:
        sgd.state[t[name]]["momentum_buffer"] = t["state.velocity." + name]

    def conv_norm(x, i):
        parts = (t[f"bn{i}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(F.conv2d(x, t[f"conv{i}.weight"], padding=1), *parts, training=True)

    for step in (1, 2, 3):
        picks = slice(32 * step, 32 * step + 32)
        x = torch.tensor(pixels.reshape(-1, 1, 28, 28)[picks] / 255)
        x = F.relu(F.conv2d(x, t["stem.weight"], t["stem.bias"], 4))
        block = F.relu(conv_norm(F.relu(conv_norm(x, 1)), 2) + x)
        logits = F.linear(block.mean((2, 3)), t["fc.weight"], t["fc.bias"])
        rows, centers = block.permute(0, 2, 3, 1).flatten(0, 2), t["block.centers"]
        with torch.no_grad():
            nearest = torch.cdist(rows, centers).argmin(1)
            for k in nearest.unique():
                centers[k].lerp_(rows[nearest == k].mean(0), 0.9)
        loss = (
            F.cross_entropy(logits, torch.tensor(labels[picks]).long())
            + 0.01 * logits.square().mean()
        )
        sgd.zero_grad()
        (loss + 0.5 * F.mse_loss(rows, centers[nearest]) / 2).backward()
        for group in sgd.param_groups:
            group["lr"] = 0.1 * min((step + 1) / 3, 1) * (1 + np.cos(np.pi * step / 600)) / 2
        sgd.step()
    return {
        name: tensor.detach().numpy()
        for name, tensor in t.items()
        if tensor.dim() and ("state." not in name or "velocity" in name)
    }


@pytest.mark.parametrize("emulated", [False, True])
def test_the_residual_network_matches_pytorch(built, tmp_path, emulated):
    program, file = (
        BIN / "emulated-residual" if emulated else built("residual"),
        tmp_path / "checkpoint",
    )
    execute([program, 1, file])
    expected = three_steps_in_pytorch(load_tensors(file)[0])
    said = execute([program, 3, file]).stdout
    assert "step 4 on cuda" in said or not emulated
    actual = load_tensors(file)[0]
    assert len(expected) > 20
    for name, tensor in expected.items():
        assert relative_error(actual[name], tensor) < 1e-3, name


def test_a_program_groups_and_predicts(built, odd_run):
    source = ROOT / "examples/group_and_predict.cpp"
    assert source.read_text().count("\n") < 40
    lines = execute([built(source.stem), odd_run.parent / "data", odd_run]).stdout.splitlines()
    assert sum(int(line.split()[0]) for line in lines[:-10]) == 10
    expected = inspect("predict", odd_run, odd_run.parent / "data")
    for line, one in zip(lines[-10:], expected, strict=True):
        assert line.startswith(f"{one['image']}: {one['top'][0]['class']} at ")


def test_the_lines_at_the_top_of_the_headers_run(built, tmp_path):
    result = execute([built("headers")], cwd=tmp_path)
    assert re.fullmatch(r"1?0.5 and 1?0.5\n2\n50 rows of 64\ntrue\n[78]\d\.\d%\n", result.stdout)
    assert result.stderr == ""


def test_the_new_operation_trains_under_replay(built):
    assert "called our function 2 times" in execute([built("own_operation")]).stdout
    assert "on cuda called our function 2 times" in execute([BIN / "emulated-own_operation"]).stdout


def test_the_registered_network_gets_everything(built, cifar, tmp_path):
    app, run = built("own_app"), tmp_path / "run"
    execute(
        [
            app,
            "--data",
            cifar,
            "--batch",
            20,
            "--cluster",
            "block=spatial",
            "--clusters",
            5,
            "--out",
            run,
        ]
    )
    execute([app, "--resume", "--epochs", 4, "--out", run])
    assert summary(run)["steps"] == 32 and summary(run)["test_accuracy"] > 50
    assert "<h3>block</h3>" in (run / "report.html").read_text()
    execute([app, "clusters", run, "--layer", "block", "--out", tmp_path / "block.pdf"])
    assert (tmp_path / "block.pdf").read_bytes().startswith(b"%PDF")


def test_the_regulariser_gets_metrics_checkpoints_and_a_curve(built, cifar, tmp_path):
    def train(run, steps):
        flags = ["--data", cifar, "--batch", 20, "--log-every", 2, "--resume"]
        execute([built("own_regularizer"), *flags, "--steps", steps, "--out", tmp_path / run])
        return load_tensors(tmp_path / run / "checkpoint.safetensors")[0]

    train("resumed", 4)
    resumed, unbroken = train("resumed", 8), train("unbroken", 8)
    assert unbroken["state.regularizers.spread.mean"].any()
    assert all(np.array_equal(resumed[name], tensor) for name, tensor in unbroken.items())
    line = json.loads((tmp_path / "unbroken/metrics.jsonl").read_text().splitlines()[-1])
    assert line["regularizers"]["spread"]["fc1"] > 0
    assert line["loss"] == pytest.approx(
        line["task_loss"] + 0.1 * line["regularizers"]["spread"]["fc1"]
    )
    assert "spread" in (tmp_path / "unbroken/report.html").read_text()
    assert b"spread/fc1" in (tmp_path / "unbroken/events.out.tfevents.parsimony").read_bytes()
