#!/usr/bin/env python3
"""Converts pretrained AlexNet weights to a safetensors file for --init.

  convert_weights.py alexnet-owt-7be5be79.pth alexnet-torchvision.safetensors    (needs torch)
  convert_weights.py bvlcalexnet-12.onnx alexnet.safetensors                     (needs onnx)

The file also records the preprocessing that the weights expect.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save

Arrays = dict[str, np.ndarray]
LAYERS = ["conv1", "conv2", "conv3", "conv4", "conv5", "fc6", "fc7", "fc8"]


def named(pairs: list[tuple[np.ndarray, np.ndarray]], filters: list[int]) -> Arrays:
    found = [len(weight) for weight, _ in pairs]
    if len(pairs) != len(LAYERS) or found[:5] != filters:
        raise ValueError(f"is not this AlexNet: its layers have {found} outputs")
    return {
        f"{layer}.{kind}": values
        for layer, pair in zip(LAYERS, pairs, strict=True)
        for kind, values in zip(("weight", "bias"), pair, strict=True)
    }


def from_torchvision(path: Path) -> Arrays:
    import torch

    state = torch.load(path, map_location="cpu", weights_only=True)
    modules = [name.removesuffix(".weight") for name in state if name.endswith(".weight")]
    pairs = [
        (state[m + ".weight"].detach().numpy(), state[m + ".bias"].detach().numpy())
        for m in modules
    ]
    return named(pairs, [64, 192, 384, 256, 256]) | {
        "input.mean": 255 * np.array([0.485, 0.456, 0.406]),
        "input.scale": 1 / (255 * np.array([0.229, 0.224, 0.225])),
    }


def from_onnx(path: Path) -> Arrays:
    import onnx

    graph = onnx.load(path).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    pairs = []
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm"):
            weight, bias = stored[node.input[1]], stored[node.input[2]]
            outputs_first = node.op_type == "Conv" or any(
                a.name == "transB" and a.i for a in node.attribute
            )
            pairs.append((weight if outputs_first else weight.T, bias))
    return named(pairs, [96, 256, 384, 384, 256]) | {
        "input.mean": np.array([103.939, 116.779, 123.68]),  # ImageNet's, as blue, green, red
        "input.scale": np.ones(1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("source", type=Path, help="a .pth or .onnx file")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    if arguments.out.exists():
        sys.exit(f"{arguments.out}: already exists")
    caffe = arguments.source.suffix.lower() == ".onnx"
    model = "alexnet" if caffe else "alexnet-torchvision"
    try:
        arrays = (from_onnx if caffe else from_torchvision)(arguments.source)
        tensors = {
            name: np.ascontiguousarray(values, np.float32) for name, values in arrays.items()
        }
        arguments.out.write_bytes(
            save(tensors, {"model": model, "channel_order": "bgr" if caffe else "rgb"})
        )
    except Exception as error:  # each library has its own
        sys.exit(f"cannot convert {arguments.source}: {error}")
    print(f"use it with --model {model} --init {arguments.out}")


if __name__ == "__main__":
    main()
