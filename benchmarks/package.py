#!/usr/bin/env python3
"""Times parsimony_torch's loss beside plain PyTorch's, forward and backward through Python."""

import argparse
import statistics
from collections.abc import Callable

import pytorch_peer
import torch
from parsimony_torch import cluster_loss

SHAPES = {"conv1": (100, 32, 32, 32), "conv2": (100, 32, 16, 16), "conv3": (100, 64, 8, 8)}


def work_of(loss: Callable[..., torch.Tensor], y: torch.Tensor, mode: str) -> pytorch_peer.Work:
    centers = pytorch_peer.first_centers(y, mode, 100)

    def work() -> object:
        return torch.autograd.grad(loss(y, centers, mode, 0.9), y)

    return pytorch_peer.as_cuda_graph(work) if y.is_cuda else work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--seconds", type=float, default=0.3, help="per measurement")
    arguments = parser.parse_args()
    on_gpu = arguments.device == "cuda"
    pytorch_peer.configure(torch.get_num_threads(), on_gpu)
    print("| ms | parsimony_torch | plain PyTorch |\n|---|---|---|")
    for layer, shape in SHAPES.items():
        y = pytorch_peer.channels_last(torch.randn(shape, device=arguments.device)).requires_grad_()
        for mode in ("sample", "spatial", "channel"):
            both = [work_of(loss, y, mode) for loss in (cluster_loss, pytorch_peer.penalty)]
            rounds = [
                [pytorch_peer.median_ms(work, arguments.seconds, on_gpu) for work in both]
                for _ in range(3)
            ]
            ours, plain = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"| {layer}, {mode} | {ours:.3g} | {plain:.3g} ({plain / ours:.1f}x) |", flush=True
            )


if __name__ == "__main__":
    main()
