"""One layer's centres, and how they move."""

import zlib
from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from . import _ops
from ._rows import readable, row_length, with_usual_axes

# A centre with fewer rows than this between two reseedings has drifted.
MIN_HITS = 10


def is_distributed() -> bool:
    return dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1


class LayerClusters(nn.Module):
    """One hooked module's centres. They get their shape from its first output in training."""

    centers: Tensor
    hits: Tensor

    def __init__(
        self,
        name: str,
        mode: str,
        k: int,
        weight: float,
        alpha: float,
        reseed_every: int,
        seed: int,
        channel_dim: int | None = None,
    ) -> None:
        super().__init__()
        self.name, self.mode, self.weight, self.alpha, self.reseed_every = (
            name,
            mode,
            weight,
            alpha,
            reseed_every,
        )
        self.key = seed << 32 | zlib.crc32(name.encode())
        self.channel_dim = channel_dim
        self.steps = 0
        self.assignments: Tensor | None = None
        self.register_buffer("centers", torch.empty(k, 0))
        self.register_buffer("hits", torch.zeros(k, dtype=torch.int64))

    def get_extra_state(self) -> Tensor:
        return torch.tensor([self.steps, *self.name.encode()])

    def set_extra_state(self, state: Tensor) -> None:
        self.steps = int(state.flatten()[0])

    @staticmethod
    def name_in(extra_state: Tensor) -> str | None:
        """None for a state of the step count alone."""
        return bytes(extra_state[1:].tolist()).decode() if extra_state.dim() else None

    def _load_from_state_dict(self, state: Mapping[str, Tensor], prefix: str, *rest: Any) -> None:
        if (stored := state.get(prefix + "centers")) is not None:
            self.centers = self.centers.new_empty(len(self.hits), stored.shape[-1])
        super()._load_from_state_dict(state, prefix, *rest)

    def reseed(self, y: Tensor) -> None:
        total = y.sum()
        if is_distributed():
            dist.all_reduce(total)
        if not total.isfinite():
            return
        first = self.centers.numel() == 0
        if first:
            self.centers = y.new_empty(len(self.hits), row_length(y, self.mode))
        replace = [first or hits < MIN_HITS for hits in self.hits.tolist()]
        _ops.seed(y, self.centers, self.mode, replace, self.key + 0x9E3779B97F4A7C15 * self.steps)
        if is_distributed():
            dist.broadcast(self.centers, 0)
        self.hits.zero_()

    def move(self, y: Tensor) -> Tensor:
        if not is_distributed():
            assignments, counts = _ops.update(y, self.centers, self.mode, self.alpha)
        else:
            means = self.centers.clone()
            assignments, counts = _ops.update(y, means, self.mode, 1.0)
            sums = means * counts[:, None]
            dist.all_reduce(sums)
            dist.all_reduce(counts)
            self.centers.lerp_(
                sums / counts.clamp(min=1)[:, None], self.alpha * (counts[:, None] > 0)
            )
        self.hits += counts
        return assignments

    def forward(self, y: Tensor, moves: bool) -> Tensor:
        y = readable(with_usual_axes(y, self.mode, self.channel_dim), self.mode)
        self.centers, self.hits = self.centers.to(y.device, torch.float32), self.hits.to(y.device)
        if moves:
            capturing = y.is_cuda and torch.cuda.is_current_stream_capturing()
            due = self.reseed_every > 0 and self.steps > 0 and self.steps % self.reseed_every == 0
            if self.centers.numel() == 0 or (due and not capturing):
                self.reseed(y.detach())
        if self.centers.numel() == 0:
            return y.new_zeros(())
        if moves:
            assignments = self.move(y.detach())
            self.steps += 1
        else:
            assignments, _ = _ops.update(y.detach(), self.centers, self.mode, 0.0)
        self.assignments = assignments.view(len(y), -1)
        return _ops.penalty_value(y, self.centers, assignments, self.mode, self.weight)
