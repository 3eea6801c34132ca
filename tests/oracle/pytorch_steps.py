"""Training steps in float64 PyTorch, with autograd for every derivative.

`python -m tests.oracle.pytorch_steps` rewrites what tests/engine/pytorch_test.cpp expects.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from benchmarks.networks import NETWORKS, rows_of

MODES = ("sample", "spatial", "channel")
EXPECTED = Path(__file__).parents[1] / "data" / "pytorch-steps.safetensors"


@dataclass
class Recipe:
    mode: str = "none"
    model: str = "cifarnet"
    strength: float = 2
    alpha: float = 0.9
    shrink: bool = False
    temperature: float = 0
    unroll: int = 0
    weight_decay: float = 0
    decov: float = 0
    rates: tuple = (0.1, 0.1, 0.05)


def penalty(x, centers, recipe):
    """Returns R and the new centres."""

    def distances(rows, to):
        return (rows[:, None] - to).square().sum(2)

    rows = x if recipe.unroll else x.detach()
    for _ in range(max(recipe.unroll, 1)):
        d = distances(rows, centers)
        if recipe.temperature:
            p = torch.softmax(-d / (recipe.temperature * d.amin(1).mean().detach()), 1)
        else:
            p = F.one_hot(d.argmin(1), len(centers)).double()
        weight = p.sum(0)[:, None]
        moved = recipe.alpha * p.T @ rows / weight.clamp(min=1e-6) + (1 - recipe.alpha) * centers
        centers = moved if recipe.shrink else torch.where(weight < 1e-6, centers, moved)
    return (p * distances(x, centers)).sum() / (2 * x.numel()), centers.detach()


def decov(h):
    covariance = torch.cov(h.T, correction=0)
    return (covariance.square().sum() - covariance.diag().square().sum()) / 2


def train(init, batches, recipe):
    """`batches` holds each step's images and labels; label -1 means none."""
    state = {name: tensor.double().clone() for name, tensor in init.items()}
    weights = [t.requires_grad_() for name, t in state.items() if name.endswith(".weight")]
    biases = [t.requires_grad_() for name, t in state.items() if name.endswith(".bias")]
    sgd = torch.optim.SGD(
        [{"params": weights, "weight_decay": recipe.weight_decay}, {"params": biases}],
        lr=1,
        momentum=0.9,
    )
    for rate, (images, labels) in zip(recipe.rates, batches, strict=True):
        outputs = NETWORKS[recipe.model](state, images)
        *_, features, logits = outputs.values()
        loss = F.cross_entropy(logits, labels, ignore_index=-1)
        if recipe.decov:
            loss = loss + recipe.decov * decov(features)
        for layer, y in outputs.items():
            if (name := layer + ".centers") in state:
                value, state[name] = penalty(rows_of(y, recipe.mode), state[name], recipe)
                loss = loss + recipe.strength * value
        for group in sgd.param_groups:
            group["lr"] = rate
        sgd.zero_grad()
        loss.backward()
        sgd.step()
    return {name: tensor.detach() for name, tensor in state.items()}


def random_bits(key, count):
    """Random::bits of kernels/random.h."""
    z = np.uint64(key) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


def noise_images(seed):
    pixels = (random_bits(seed, 23 * 16 * 16 * 3) >> np.uint64(56)).astype(np.float64)
    return torch.from_numpy((pixels - 128) / 255).view(23, 16, 16, 3).permute(0, 3, 1, 2)


def uniform_init(mode):
    layers = {
        "conv1": (32, 3, 5, 5),
        "conv2": (32, 32, 5, 5),
        "conv3": (64, 32, 5, 5),
        "fc1": (64, 256),
        "fc2": (4, 64),
    }
    shapes = {f"{n}.weight": s for n, s in layers.items()} | {
        f"{n}.bias": s[:1] for n, s in layers.items()
    }
    if mode != "none":
        outputs = NETWORKS["cifarnet"](
            {n: torch.zeros(s) for n, s in shapes.items()}, torch.zeros(1, 3, 16, 16)
        )
        shapes |= {f"{n}.centers": (5, rows_of(y, mode).shape[1]) for n, y in outputs.items()}
    init = {}
    for key, (name, shape) in enumerate(sorted(shapes.items())):
        uniform = ((random_bits(key, int(np.prod(shape))) >> np.uint64(12)) + 0.5) * 2.0**-52
        init[name] = torch.from_numpy(0.2 * uniform - 0.1).float().view(shape)
    return init


def expected_changes():
    images, unlabeled, labels = noise_images(1), noise_images(2), torch.arange(23) % 4
    plain = [(images[i : i + 6], labels[i : i + 6]) for i in (0, 6, 12)]
    mixed = [
        (
            torch.cat([images[i : i + 3], unlabeled[i : i + 3]]),
            F.pad(labels[i : i + 3], (0, 3), value=-1),
        )
        for i in (0, 3, 6)
    ]
    recipes = {
        "baselines": Recipe(weight_decay=0.05, decov=2),
        "shrink": Recipe("sample", shrink=True),
    }
    for mode in MODES:
        recipes[mode] = recipes[mode + "-semi-supervised"] = Recipe(mode)
        recipes[mode + "-soft"] = Recipe(mode, temperature=0.3)
        recipes[mode + "-unrolled"] = Recipe(mode, unroll=2)
        recipes[mode + "-soft-unrolled"] = Recipe(mode, temperature=0.3, unroll=2)
    changes = {}
    for case, recipe in recipes.items():
        init = uniform_init(recipe.mode)
        for name, end in train(init, mixed if "semi" in case else plain, recipe).items():
            places = torch.arange(24) * 7919 % end.numel()
            changes[f"{case}/{name}"] = (end - init[name]).flatten()[places].float()
    return changes


if __name__ == "__main__":
    save_file(expected_changes(), EXPECTED)
