import zlib
from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from . import _ops
from ._loss import check_alpha
from ._rows import MODES, check_activations, readable, row_length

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
        self.steps = 0
        self.assignments: Tensor | None = None
        self.register_buffer("centers", torch.empty(k, 0))
        self.register_buffer("hits", torch.zeros(k, dtype=torch.int64))

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.steps)

    def set_extra_state(self, state: Tensor) -> None:
        self.steps = int(state)

    def _load_from_state_dict(self, state: Mapping[str, Tensor], prefix: str, *rest: Any) -> None:
        if (stored := state.get(prefix + "centers")) is not None:
            self.centers = self.centers.new_empty(len(self.hits), stored.shape[-1])
        super()._load_from_state_dict(state, prefix, *rest)

    def reseed(self, y: Tensor) -> None:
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
        check_activations(y, self.mode)
        y = readable(y, self.mode)
        self.centers, self.hits = self.centers.to(y.device, torch.float32), self.hits.to(y.device)
        if moves:
            capturing = y.is_cuda and torch.cuda.is_current_stream_capturing()
            due = self.reseed_every > 0 and self.steps > 0 and self.steps % self.reseed_every == 0
            if self.centers.numel() == 0 or (due and not capturing):
                self.reseed(y.detach())
            assignments = self.move(y.detach())
            self.steps += 1
        elif self.centers.numel() == 0:
            return y.new_zeros(())
        else:
            assignments, _ = _ops.update(y.detach(), self.centers, self.mode, 0.0)
        self.assignments = assignments.view(len(y), -1)
        return _ops.penalty(y, self.centers, assignments, self.mode, self.weight)[0]


class ClusterRegularizer(nn.Module):
    """Clusters the outputs of a model's named modules. Call it after the model for the penalty.

    The centres move only while both the model and this module are in training mode, and gradients
    are on. Under torch.distributed they are the same on every rank.

    Args:
        model: it is hooked, and not changed.
        layers: a mode, as for `cluster_loss`, by a name from `model.named_modules()`.
        k: centres per layer.
        weight: the paper's lambda, for all layers or by name.
        alpha: the batch's share in a moved centre.
        reseed_every: steps between new draws of the centres that have drifted; 0: never.
        seed: decides the draws, which leave PyTorch's generator alone.
    """

    def __init__(
        self,
        model: nn.Module,
        layers: Mapping[str, str],
        k: int = 100,
        weight: float | Mapping[str, float] = 0.1,
        alpha: float = 0.9,
        reseed_every: int = 500,
        seed: int = 0,
    ) -> None:
        super().__init__()
        check_alpha(alpha)
        if not isinstance(k, int) or k < 1 or not layers:
            raise ValueError("clustering needs a layer, and a whole k of at least 1")
        weights = weight if isinstance(weight, Mapping) else dict.fromkeys(layers, weight)
        if weights.keys() != layers.keys():
            raise ValueError(f"weight has {list(weights)}, and the layers are {list(layers)}")
        modules = dict(model.named_modules(remove_duplicate=False))
        for name, mode in layers.items():
            if name not in modules:
                raise ValueError(
                    f"the model has no module {name!r}; "
                    f"its modules are {', '.join(filter(None, modules))}"
                )
            if mode not in MODES:
                raise ValueError(f"{name}'s mode is {mode!r}, and not one of {', '.join(MODES)}")
        self.layers = nn.ModuleList(
            LayerClusters(name, mode, k, weights[name], alpha, reseed_every, seed)
            for name, mode in layers.items()
        )
        self._trained: list[Tensor] = []
        self._measured: dict[str, Tensor] = {}
        self._hooks = [
            modules[layer.name].register_forward_hook(self._hook_for(layer))
            for layer in self.layers
        ]

    def _hook_for(self, layer: LayerClusters) -> Any:
        # The penalty is taken at once, before anything can change the output in place.
        @torch.compiler.disable
        def hook(module: nn.Module, _inputs: object, output: Any) -> None:
            moves = self.training and module.training and torch.is_grad_enabled()
            try:
                value = layer(output[0] if isinstance(output, tuple) else output, moves)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{layer.name}: {error}") from None
            if moves:
                self._trained.append(value)
            else:
                self._measured[layer.name] = value

        return hook

    def forward(self) -> Tensor:
        """The weighted penalties of the training passes since the last call, or of the last."""
        terms = self._trained or list(self._measured.values())
        self._trained, self._measured = [], {}
        if not terms:
            raise RuntimeError("no hooked module has run since the last call; run the model first")
        return sum((term.to(terms[0].device) for term in terms[1:]), terms[0])

    def centers(self) -> dict[str, Tensor]:
        """K x D, by layer. D is 0 until the first training pass."""
        return {layer.name: layer.centers for layer in self.layers}

    def assignments(self) -> dict[str, Tensor]:
        """The last batch's clusters, as N x (rows per image), by layer."""
        return {
            layer.name: layer.assignments.long()
            for layer in self.layers
            if layer.assignments is not None
        }

    def clusters_in_use(self) -> dict[str, int]:
        """In this rank's last batch. This waits for a GPU."""
        return {name: len(rows.unique()) for name, rows in self.assignments().items()}

    def remove(self) -> None:
        """Takes the hooks off the model, as before pickling, copying or exporting it."""
        for hook in self._hooks:
            hook.remove()
