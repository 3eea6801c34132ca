"""The networks of models/, from N x channels x height x width inputs up to their last layer."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .graph import Value
from .runs import CannotExport, Run


@dataclass
class Body:
    features: Value  # which the class centres measure
    last_input: Value
    last_layer: str
    # By name, each as images x positions x channels, and with its grid's height and width.
    patches: dict[str, tuple[Value, tuple[int, int]]] = field(default_factory=dict)


def dense(run: Run, name: str, x: Value) -> Value:
    return x @ run.weights[name + ".weight"].T + run.weights[name + ".bias"]


def conv(run: Run, name: str, x: Value, stride: int = 1, pad: int = 0, groups: int = 1) -> Value:
    bias = [run.weights[name + ".bias"]] if name + ".bias" in run.weights else []
    weight = run.weights[name + ".weight"]
    return x.then("Conv", weight, *bias, strides=[stride] * 2, pads=[pad] * 4, group=groups)


def pool(kind: str, x: Value, pad_before: int = 0) -> Value:
    """One cell of padding at the end rounds the size up, as Caffe does."""
    return x.then(kind, kernel_shape=[3, 3], strides=[2, 2], pads=[pad_before, pad_before, 1, 1])


def positions_of(x: Value) -> Value:
    return x.reshape(0, 0, -1).transpose(0, 2, 1)


def mean_of_positions(run: Run, layer: str, x: Value) -> Value:
    """A run with --through-centers takes each position's nearest centre in its place."""
    if (centers := run.weights.get(layer + ".concepts")) is not None:
        nearness = x @ centers.T - np.square(centers).sum(1) / 2
        x = Value("Gather", centers, nearness.then("ArgMax", axis=2, keepdims=0))
    return x.mean(1)


def cifarnet(run: Run, x: Value) -> Body:
    if min(run.image[:2]) < 8:
        raise CannotExport("cifarnet is exported only for images of at least 8 x 8")
    for name, kind in (("conv1", "MaxPool"), ("conv2", "AveragePool"), ("conv3", "AveragePool")):
        x = pool(kind, conv(run, name, x, pad=2).then("Relu"))
    x = dense(run, "fc1", x.then("Flatten"))
    return Body(x, x, "fc2")


def alexnet(run: Run, x: Value, is_caffes: bool) -> Body:
    groups = 2 if is_caffes else 1

    def normalized(y: Value) -> Value:
        return y.then("LRN", size=5, alpha=1e-4, beta=0.75) if is_caffes else y

    x = conv(run, "conv1", x, stride=4, pad=0 if is_caffes else 2).then("Relu")
    x = conv(run, "conv2", pool("MaxPool", normalized(x)), pad=2, groups=groups).then("Relu")
    x = conv(run, "conv3", pool("MaxPool", normalized(x)), pad=1).then("Relu")
    for name in ("conv4", "conv5"):
        x = conv(run, name, x, pad=1, groups=groups).then("Relu")
    x = dense(run, "fc7", dense(run, "fc6", pool("MaxPool", x).then("Flatten")).then("Relu"))
    return Body(x, x.then("Relu"), "fc8")


def resnet(run: Run, x: Value, depths: list[int], convs: int = 2, for_cifar: bool = False) -> Body:
    def conv_norm(name: str, norm: str, y: Value, stride: int) -> Value:
        y = conv(run, name, y, stride, run.weights[name + ".weight"].shape[2] // 2)
        parts = ("weight", "bias", "running_mean", "running_var")
        return y.then("BatchNormalization", *(run.weights[f"{norm}.{part}"] for part in parts))

    def block(name: str, start: Value, stride: int) -> Value:
        y = start
        for i in range(1, convs + 1):
            y = conv_norm(f"{name}.conv{i}", f"{name}.bn{i}", y, stride if i == convs - 1 else 1)
            y = y.then("Relu") if i < convs else y
        if f"{name}.downsample.0.weight" in run.weights:
            start = conv_norm(f"{name}.downsample.0", f"{name}.downsample.1", start, stride)
        return (y + start).then("Relu")

    x = conv_norm("conv1", "bn1", x, 1 if for_cifar else 2).then("Relu")
    if not for_cifar:
        x = pool("MaxPool", x, pad_before=1)
    patches = {}
    for stage, depth in enumerate(depths):
        layer, step = f"layer{stage + 1}", (1 if for_cifar else 4) << stage
        for i in range(depth):
            x = block(f"{layer}.{i}", x, 2 if i == 0 and stage > 0 else 1)
        patches[layer] = positions_of(x), (-(-run.image[0] // step), -(-run.image[1] // step))
    features = mean_of_positions(run, layer, patches[layer][0])
    return Body(features, features, "fc", patches)


def resizing_matrix(before: int, after: int) -> np.ndarray:
    """PyTorch's bicubic interpolation along one axis, as in kernels/transformer/tokens.h."""
    matrix = np.zeros((after, before))
    for to, offset in itertools.product(range(after), range(-1, 3)):
        place = (to + 0.5) * before / after - 0.5
        tap = int(np.floor(place)) + offset
        d = abs(place - tap)
        share = (1.25 * d - 2.25) * d * d + 1 if d <= 1 else -0.75 * (((d - 5) * d + 8) * d - 4)
        matrix[to, min(max(tap, 0), before - 1)] += share
    return matrix


def tokens_of(run: Run, x: Value, at: str) -> tuple[Value, tuple[int, int]]:
    """The class token and then the patches, with their positions added; and the patches' grid."""
    patch = run.weights[at + "patch_embeddings.projection.weight"].shape[2]
    grid = run.image[0] // patch, run.image[1] // patch
    table = run.weights[at + "position_embeddings"][0]
    side = round((len(table) - 1) ** 0.5)
    down, across = (resizing_matrix(side, length) for length in grid)
    positions = (down @ table[1:].reshape(side, -1)).reshape(grid[0], side, -1)
    positions = (across @ positions).reshape(grid[0] * grid[1], -1)
    constant = np.vstack([run.weights[at + "cls_token"][0] + table[0], positions])
    patches = positions_of(conv(run, at + "patch_embeddings.projection", x, patch))
    return patches.then("Pad", [0, 1, 0, 0, 0, 0]) + constant, grid


def transformer(run: Run, x: Value, heads: int, is_dino: bool) -> Body:
    prefix = "vit." if "vit.layernorm.weight" in run.weights else ""
    norm1, norm2, widen, narrow = (
        ("norm1", "norm2", "mlp.fc1", "mlp.fc2")
        if is_dino
        else ("layernorm_before", "layernorm_after", "intermediate.dense", "output.dense")
    )

    def norm(name: str, y: Value) -> Value:
        weight, bias = run.weights[name + ".weight"], run.weights[name + ".bias"]
        return y.then("LayerNormalization", weight, bias, epsilon=1e-6 if is_dino else 1e-12)

    def attention(at: str, y: Value) -> Value:
        q, k, v = (
            dense(run, at + "attention." + name, y).reshape(0, 0, heads, -1)
            for name in ("query", "key", "value")
        )
        size = len(run.weights[at + "output.dense.bias"]) // heads
        scores = q.transpose(0, 2, 1, 3) @ k.transpose(0, 2, 3, 1) * size**-0.5
        mixed = scores.then("Softmax") @ v.transpose(0, 2, 1, 3)
        return dense(run, at + "output.dense", mixed.transpose(0, 2, 1, 3).reshape(0, 0, -1))

    def scaled(name: str, y: Value) -> Value:
        return y * run.weights[name + ".lambda1"] if is_dino else y

    x, grid = tokens_of(run, x, prefix + "embeddings.")
    after_first = np.arange(1, 1 + grid[0] * grid[1])
    patches = {}
    for i in range(12):
        at = f"{prefix}encoder.layer.{i}."
        x = x + scaled(at + "layer_scale1", attention(at + "attention.", norm(at + norm1, x)))
        wide = dense(run, at + widen, norm(at + norm2, x))
        gelu = wide * ((wide / 2**0.5).then("Erf") + 1.0) * 0.5
        x = x + scaled(at + "layer_scale2", dense(run, at + narrow, gelu))
        patches[f"block{i + 1}"] = x.take(after_first, 1), grid
    x = norm(prefix + "layernorm", x)
    patches["tokens"] = x.take(after_first, 1), grid
    if run.settings.get("head") == "mean":
        features = mean_of_positions(run, "tokens", patches["tokens"][0])
    else:
        features = x.take(0, 1)
    return Body(features, features, "classifier", patches)


NETWORKS: dict[str, Callable[[Run, Value], Body]] = {
    "cifarnet": cifarnet,
    "alexnet": partial(alexnet, is_caffes=True),
    "alexnet-torchvision": partial(alexnet, is_caffes=False),
    "resnet18": partial(resnet, depths=[2, 2, 2, 2]),
    "resnet20": partial(resnet, depths=[3, 3, 3], for_cifar=True),
    "resnet50": partial(resnet, depths=[3, 4, 6, 3], convs=3),
    "dinov2-small": partial(transformer, heads=6, is_dino=True),
    "dinov2-base": partial(transformer, heads=12, is_dino=True),
    "vit-base": partial(transformer, heads=12, is_dino=False),
}
