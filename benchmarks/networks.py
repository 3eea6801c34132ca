"""The paper's networks in PyTorch, as functions of a checkpoint's tensors."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor

Weights = dict[str, Tensor]
# Each layer's output before its activation, by name. The last one is the network's.
Outputs = dict[str, Tensor]


class Layers:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.outputs: Outputs = {}

    def conv(self, name: str, x: Tensor, stride: int = 1, pad: int = 0) -> Tensor:
        weight, bias = self.weights[name + ".weight"], self.weights[name + ".bias"]
        groups = x.shape[1] // weight.shape[1]
        self.outputs[name] = F.conv2d(x, weight, bias, stride, pad, groups=groups)
        return F.relu(self.outputs[name])

    def dense(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.weights[name + ".weight"], self.weights[name + ".bias"]
        self.outputs[name] = F.linear(x.flatten(1), weight, bias)
        return self.outputs[name]


def max_pool(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 3, 2, ceil_mode=True)


def cifarnet(weights: Weights, x: Tensor) -> Outputs:
    net = Layers(weights)
    x = max_pool(net.conv("conv1", x, pad=2))
    x = F.avg_pool2d(net.conv("conv2", x, pad=2), 3, 2, ceil_mode=True)
    x = F.avg_pool2d(net.conv("conv3", x, pad=2), 3, 2, ceil_mode=True)
    net.dense("fc2", net.dense("fc1", x))
    return net.outputs


def alexnet(weights: Weights, x: Tensor, dropout: float = 0.0) -> Outputs:
    net = Layers(weights)
    x = max_pool(F.local_response_norm(net.conv("conv1", x, stride=4), 5))
    x = max_pool(F.local_response_norm(net.conv("conv2", x, pad=2), 5))
    for name in ("conv3", "conv4", "conv5"):
        x = net.conv(name, x, pad=1)
    clean = F.relu(net.dense("fc6", max_pool(x)))
    x = F.relu(net.dense("fc7", F.dropout(clean, dropout)))
    if dropout > 0:
        net.dense("fc7", clean)
    net.dense("fc8", F.dropout(x, dropout))
    return net.outputs


NETWORKS: dict[str, Callable[..., Outputs]] = {"cifarnet": cifarnet, "alexnet": alexnet}


def rows_of(y: Tensor, mode: str) -> Tensor:
    if y.dim() == 2:
        return y
    if mode == "channel":
        return y.reshape(y.shape[0] * y.shape[1], -1)
    y = y.permute(0, 2, 3, 1)
    return y.reshape(-1, y.shape[3]) if mode == "spatial" else y.reshape(y.shape[0], -1)
