"""The method in PyTorch, eager and compiled, timed on parsimony-bench's cases."""

import ctypes
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
import torch._dynamo
import torch.nn.functional as F
from networks import NETWORKS, Outputs, Weights, rows_of
from torch import Tensor

Work = Callable[[], object]


@dataclass(frozen=True)
class Form:
    """One way to run PyTorch. Every one is channels-last."""

    compiled: Literal["all", "loss"] | None = None
    autotuned: bool = False
    graph: bool = False
    autocast: bool = False
    on_gpu: bool = False

    def compile(self, function: Callable[..., Tensor], part: str) -> Callable[..., Tensor]:
        if self.autocast and part == "all":
            function = torch.autocast(
                "cuda" if self.on_gpu else "cpu", torch.bfloat16, cache_enabled=False
            )(function)
        if self.compiled != part:
            return function
        mode = "max-autotune-no-cudagraphs" if self.autotuned else None
        return torch.compile(function, dynamic=False, mode=mode)


@dataclass(frozen=True)
class Recipe:
    batch: int
    side: int
    k: int
    alpha: float
    rate: float
    lambdas: tuple[float, ...]
    weights: dict[str, tuple[int, ...]]


RECIPES = {
    "cifarnet": Recipe(
        100,
        32,
        100,
        0.9,
        0.01,
        (0.1,) * 5,
        {
            "conv1": (32, 3, 5, 5),
            "conv2": (32, 32, 5, 5),
            "conv3": (64, 32, 5, 5),
            "fc1": (64, 1024),
            "fc2": (10, 64),
        },
    ),
    "alexnet": Recipe(
        256,
        227,
        200,
        0.5,
        0.001,
        (1e-5, 1e-5, 1e-4, 1e-4, 1e-4, 1e-3, 1e-3, 0),
        {
            "conv1": (96, 3, 11, 11),
            "conv2": (256, 48, 5, 5),
            "conv3": (384, 256, 3, 3),
            "conv4": (384, 192, 3, 3),
            "conv5": (256, 192, 3, 3),
            "fc6": (4096, 9216),
            "fc7": (4096, 4096),
            "fc8": (200, 4096),
        },
    ),
}


def configure(threads: int, tf32: bool) -> None:
    # glibc would otherwise unmap every large tensor, and page faults would slow PyTorch unfairly.
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    torch.manual_seed(0)
    # Each layer and mode compiles once, and past this limit they would quietly run eagerly.
    torch._dynamo.config.cache_size_limit = 256


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x


def penalty(y: Tensor, centers: Tensor, mode: str, alpha: float) -> Tensor:
    """R, after moving the centres in place. Nothing here waits for a GPU."""
    x = rows_of(y, mode).float()
    # Scores in bfloat16 would give other labels than the nearest centres.
    with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
        labels = torch.addmm(centers.square().sum(1), x, centers.T, alpha=-2).min(1).indices
        counts = x.new_zeros(len(centers)).index_add_(0, labels, x.new_ones(len(x)))[:, None]
        means = torch.zeros_like(centers).index_add_(0, labels, x).div_(counts.clamp(min=1))
        centers.lerp_(means, alpha * (counts > 0))
    return F.mse_loss(x, centers.index_select(0, labels)) / 2


def first_centers(y: Tensor, mode: str, k: int) -> Tensor:
    rows = rows_of(y.detach(), mode)
    return rows[torch.randperm(len(rows))[:k]].contiguous()


class Training:
    def __init__(self, model: str) -> None:
        self.model, self.recipe = model, RECIPES[model]
        self.weights: Weights = {}
        for layer, shape in self.recipe.weights.items():
            deviation = 0.1 if layer in ("fc1", "fc2") else 0.01
            self.weights[layer + ".weight"] = channels_last(
                deviation * torch.randn(shape)
            ).requires_grad_()
            self.weights[layer + ".bias"] = torch.zeros(shape[0], requires_grad=True)
        side = self.recipe.side
        self.pixels = channels_last(torch.randint(256, (1000, 3, side, side), dtype=torch.uint8))
        self.labels = torch.randint(10, (1000,))
        self.mean = channels_last(torch.full((1, 3, side, side), 127.5))

    def forward(self, picks: Tensor) -> Outputs:
        options = {"dropout": 0.5} if self.model == "alexnet" else {}
        return NETWORKS[self.model](self.weights, (self.pixels[picks] - self.mean) / 255, **options)

    def first_outputs(self) -> Outputs:
        with torch.no_grad():
            return self.forward(torch.arange(self.recipe.batch, device=self.mean.device))


def training_step(training: Training, mode: str, form: Form) -> Work:
    penalty_of = form.compile(penalty, "loss")
    recipe = training.recipe
    lambdas = dict(zip(recipe.weights, recipe.lambdas, strict=True))
    centers = {
        layer: first_centers(y, mode, recipe.k)
        for layer, y in training.first_outputs().items()
        if mode != "none" and lambdas[layer]
    }

    def objective(picks: Tensor) -> Tensor:
        outputs = training.forward(picks)
        loss = F.cross_entropy(list(outputs.values())[-1], training.labels[picks])
        return loss + sum(
            lambdas[layer] * penalty_of(outputs[layer], centers[layer], mode, recipe.alpha)
            for layer in centers
        )

    loss_of = form.compile(objective, "all")
    sgd = torch.optim.SGD(training.weights.values(), recipe.rate, 0.9, fused=True)

    def step() -> None:
        sgd.zero_grad()
        loss_of(torch.randint(1000, (recipe.batch,), device=training.mean.device)).backward()
        sgd.step()

    return step


def resnet_step(name: str, form: Form, device: str) -> Work:
    import resnets

    side, batch = resnets.SIZES[name]
    model = resnets.build(name, 10).to(device, memory_format=torch.channels_last)
    x, labels = (
        channels_last(torch.randn(batch, 3, side, side, device=device)),
        torch.randint(10, (batch,), device=device),
    )
    loss_of = form.compile(lambda: F.cross_entropy(model(x), labels), "all")
    sgd = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=5e-4, fused=True)

    def step() -> None:
        sgd.zero_grad()
        loss_of().backward()
        sgd.step()

    return step


def clustering_loss(training: Training, mode: str, layer: str, form: Form) -> Work:
    y = channels_last(torch.randn_like(training.first_outputs()[layer]))
    centers = first_centers(y, mode, training.recipe.k)
    y = (y.bfloat16() if form.autocast else y).requires_grad_()
    loss_of = form.compile(penalty, "all")
    return lambda: torch.autograd.grad(loss_of(y, centers, mode, training.recipe.alpha), y)


def as_cuda_graph(work: Work) -> Work:
    """The whole of the work, optimiser included, as one replay."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            work()
    with torch.cuda.graph(graph, stream=stream):
        work()
    return lambda: (work, graph.replay())  # the graph needs the closure's tensors alive


def median_ms(work: Work, seconds: float, on_gpu: bool = False) -> float:
    at_once = 10 if on_gpu else 1

    def once() -> float:
        start = time.perf_counter()
        for _ in range(at_once):
            work()
        if on_gpu:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / at_once

    once()
    times = [once()]
    while len(times) < 3 or sum(times) * at_once < seconds:
        times.append(once())
    return 1000 * statistics.median(times)


def prepare(case: str, form: Form, device: str) -> Work:
    """`case` is step/MODEL/MODE or cluster/MODEL/MODE/LAYER/loss."""
    family, model, mode, *rest = case.split("/")
    if model.startswith("resnet"):
        return resnet_step(model, form, device)
    # A default device puts a Python hook before every operation, so it ends before the timing.
    with torch.device(device):
        training = Training(model)
    if family == "step":
        return training_step(training, mode, form)
    return clustering_loss(training, mode, rest[0], form)
