"""The binaries beside PyTorch, torchvision, ONNX Runtime and scikit-learn."""

import gzip
import sys

import numpy as np
import pytest
from helpers import ROOT, checkpoint, classify, execute, inspect, relative_error, run, write_classes
from PIL import Image

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")
oracle = pytest.importorskip("tests.oracle.pytorch_steps")


def images_of(folder):
    return np.stack(
        [np.asarray(Image.open(path)) for path in sorted(folder.glob("*/*.png"))]
    ).transpose(0, 3, 1, 2)


def write_split(folder, side, count=2):
    for split in ("train", "test"):
        write_classes(folder / split, count=count, side=side)
    return folder


def test_the_stored_expectations_are_pytorchs():
    stored = safetensors.load_file(oracle.EXPECTED)
    assert all(
        relative_error(stored[name], change) < 1e-5
        for name, change in oracle.expected_changes().items()
    )


@pytest.mark.parametrize("mode", oracle.MODES)
@pytest.mark.parametrize(
    ("model", "side", "rates"), [("cifarnet", 32, (0.1, 0.1, 0.1)), ("alexnet", 67, (0.001,))]
)
def test_steps_from_one_init_file(tmp_path, mode, model, side, rates):
    data = write_split(tmp_path / "data", side, 3)
    flags = (
        "--data",
        data,
        f"--model {model} --image-size {side} --cluster {mode} --clusters 2 --lambda 0.5 "
        "--alpha 0.9 --dropout 0 --batch 6 --reseed-every 0 --no-shuffle --conv-std 0.1",
    )
    classify(*flags, "--steps 1 --lr 0 --out", tmp_path / "start")
    stored = safetensors.load_file(tmp_path / "start" / "checkpoint.safetensors")
    init = {
        name: t * (0.9 if "centers" in name else 1)
        for name, t in stored.items()
        if not name.startswith(("state", "input"))
    }
    safetensors.save_file(init, tmp_path / "init.safetensors")
    classify(
        *flags,
        "--init",
        tmp_path / "init.safetensors",
        "--lr",
        rates[0],
        "--steps",
        len(rates),
        "--out",
        tmp_path / "end",
    )

    pixels = torch.from_numpy(images_of(data / "train")).double()
    x = (pixels - pixels.mean(0)).flip(1) if model == "alexnet" else (pixels - pixels.mean(0)) / 255
    expected = oracle.train(
        init, [(x, torch.arange(6) // 3)] * len(rates), oracle.Recipe(mode, model, 0.5, rates=rates)
    )
    end = checkpoint(tmp_path / "end")
    for name, start in init.items():
        rounding = start.norm() * 2.0**-23
        change = (expected[name] - start).norm()
        assert np.linalg.norm(end[name] - expected[name].numpy()) <= 1e-3 * change + rounding, name


def converted_logits(tmp_path, source, model, side):
    """Returns the images and our logits. The file's two classes are the folder's."""
    execute(
        [
            sys.executable,
            ROOT / "scripts" / "convert_weights.py",
            source,
            tmp_path / "weights.safetensors",
        ]
    )
    data = write_split(tmp_path / "data", side)
    classify(
        "--model",
        model,
        "--init",
        tmp_path / "weights.safetensors",
        "--steps 0 --batch 2 --data",
        data,
        "--out",
        tmp_path / "run",
    )
    inspect(
        "features",
        tmp_path / "run",
        "--device cpu --layer fc8 --split test --out",
        tmp_path / "logits.npy",
    )
    return images_of(data / "test"), np.load(tmp_path / "logits.npy")


def test_torchvisions_weights_convert(tmp_path):
    models = pytest.importorskip("torchvision.models")
    torch.manual_seed(0)
    network = models.alexnet(num_classes=2).eval()
    for weight in network.parameters():
        if weight.dim() > 1:
            torch.nn.init.kaiming_normal_(weight)
    torch.save(network.state_dict(), tmp_path / "alexnet.pth")
    images, logits = converted_logits(
        tmp_path, tmp_path / "alexnet.pth", "alexnet-torchvision", 224
    )
    preprocess = models.AlexNet_Weights.DEFAULT.transforms(resize_size=224)
    assert (
        relative_error(logits, network(preprocess(torch.from_numpy(images))).detach().numpy())
        < 1e-4
    )


def caffe_alexnet(onnx):
    """The graph of the model zoo's bvlcalexnet, with random weights."""
    nodes, weights, random = [], [], np.random.default_rng(0)

    def add(kind, *shapes, **attributes):
        for shape in shapes:
            values = random.standard_normal(shape, np.float32) * np.float32(
                np.sqrt(2 / np.prod(shape[1:]))
            )
            weights.append(onnx.numpy_helper.from_array(values, f"w{len(weights)}"))
        inputs = [f"x{len(nodes)}"] + [
            weight.name for weight in weights[len(weights) - len(shapes) :]
        ]
        nodes.append(onnx.helper.make_node(kind, inputs, [f"x{len(nodes) + 1}"], **attributes))

    for layer, (filters, channels, side) in enumerate(
        [(96, 3, 11), (256, 48, 5), (384, 256, 3), (384, 192, 3), (256, 192, 3)], 1
    ):
        geometry = (
            {"strides": [4, 4]}
            if layer == 1
            else {"pads": [side // 2] * 4, "group": 1 if layer == 3 else 2}
        )
        add("Conv", (filters, channels, side, side), (filters,), **geometry)
        add("Relu")
        if layer <= 2:
            add("LRN", size=5, alpha=1e-4, beta=0.75, bias=1.0)
        if layer in (1, 2, 5):
            add("MaxPool", kernel_shape=[3, 3], strides=[2, 2])
    add("Flatten")
    for units, inputs in [(4096, 9216), (4096, 4096), (2, 4096)]:
        add("Gemm", (units, inputs), (units,), transB=1)
        add("Relu")
    first, last = (
        onnx.helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, None)
        for i in (0, len(nodes) - 1)
    )
    return onnx.helper.make_model(
        onnx.helper.make_graph(nodes[:-1], "alexnet", [first], [last], weights),
        opset_imports=[onnx.helper.make_opsetid("", 12)],
        ir_version=7,
    )


def test_onnx_weights_convert(tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    onnx.save(caffe_alexnet(onnx), tmp_path / "bvlcalexnet.onnx")
    images, logits = converted_logits(tmp_path, tmp_path / "bvlcalexnet.onnx", "alexnet", 227)
    x = images[:, ::-1] - np.array([103.939, 116.779, 123.68], np.float32)[:, None, None]
    assert (
        relative_error(
            logits, runtime.InferenceSession(tmp_path / "bvlcalexnet.onnx").run(None, {"x0": x})[0]
        )
        < 1e-4
    )


def test_nmi_is_scikit_learns(tmp_path):
    cluster, metrics = (
        pytest.importorskip("sklearn.cluster"),
        pytest.importorskip("sklearn.metrics"),
    )
    classify("--preset demo --cluster none --steps 60 --out", tmp_path)
    run("inspect", "features", tmp_path, "--layer fc1 --out", tmp_path / "fc1.npy")
    labels = np.frombuffer(
        gzip.decompress(next((ROOT / "datasets" / "sample").glob("train-labels*")).read_bytes())[
            8:
        ],
        np.uint8,
    )
    found = cluster.KMeans(100, n_init=1, max_iter=100, random_state=0).fit_predict(
        np.load(tmp_path / "fc1.npy")
    )
    assert (
        abs(
            inspect("nmi", tmp_path, "--layer fc1")["nmi"]
            - metrics.normalized_mutual_info_score(labels, found)
        )
        < 0.015
    )
