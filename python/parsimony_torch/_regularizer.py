import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from . import _ops
from ._layer import LayerClusters
from ._loss import check_alpha
from ._members import Members, numbered
from ._rows import MODES


class Feed:
    """A forward hook. Its copies feed nothing, until a copy of their regulariser claims them."""

    regularizer: "ClusterRegularizer | None" = None
    layer = 0
    inside_function = False

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Feed, ()

    # The penalty is taken at once, before anything can change the output in place.
    @torch.compiler.disable
    def __call__(self, module: nn.Module, _inputs: object, output: Any) -> None:
        if self.regularizer is None:
            return
        layer = self.regularizer.layers[self.layer]
        if _ops.is_recomputing():
            if self.inside_function and self.regularizer._trains(module):
                raise RuntimeError(
                    f"{layer.name}: a reentrant checkpoint hides this module's output from the "
                    "penalty; give torch.utils.checkpoint use_reentrant=False"
                )
            return
        # Unlike no_grad, an autograd function's forward pass also turns this off.
        self.inside_function = not (
            torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled()
        )
        try:
            self.regularizer._take(
                layer, module, output[0] if isinstance(output, tuple) else output
            )
        except (TypeError, ValueError) as error:
            raise type(error)(f"{layer.name}: {error}") from None


def without_wrappers(name: str) -> str:
    return re.sub(r"^((module|_orig_mod)\.)+", "", name)


def first_tensor(batch: Any) -> Tensor:
    first = batch[0] if isinstance(batch, tuple | list) else batch
    if not isinstance(first, Tensor):
        raise TypeError(
            f"a batch holds a {type(first).__name__}; say how to read it with inputs_of"
        )
    return first


class ClusterRegularizer(nn.Module):
    """Clusters the outputs of a model's named modules. Call it after the model for the penalty.

    The centres move only while this module and the model (or the clustered part of it) are in
    training mode, and gradients are on. Under torch.distributed they are the same on every rank.

    Args:
        model: it is hooked, and not changed.
        layers: a mode, as for `cluster_loss`, by a name from `model.named_modules()`.
        k: centres per layer.
        weight: the paper's lambda, for all layers or by name.
        alpha: the batch's share in a moved centre.
        reseed_every: steps between new draws of the centres that have drifted; 0: never.
        seed: decides the draws, which leave PyTorch's generator alone.
        channel_dim: as for `cluster_loss`, for all layers or for some by name.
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
        channel_dim: int | Mapping[str, int] | None = None,
    ) -> None:
        super().__init__()
        check_alpha(alpha)
        if not isinstance(k, int) or k < 1 or not layers:
            raise ValueError("clustering needs a layer, and a whole k of at least 1")
        weights = weight if isinstance(weight, Mapping) else dict.fromkeys(layers, weight)
        if weights.keys() != layers.keys():
            raise ValueError(f"weight has {list(weights)}, and the layers are {list(layers)}")
        axes = (
            channel_dim if isinstance(channel_dim, Mapping) else dict.fromkeys(layers, channel_dim)
        )
        if not axes.keys() <= layers.keys():
            raise ValueError(f"channel_dim has {list(axes)}, and the layers are {list(layers)}")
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
            LayerClusters(name, mode, k, weights[name], alpha, reseed_every, seed, axes.get(name))
            for name, mode in layers.items()
        )
        self._trained: list[Tensor] = []
        self._measured: dict[str, Tensor] = {}
        self._model = (model,)  # bare, it would become a part of this module
        self._feeds = [Feed() for _ in layers]
        self._hooks = [
            modules[name].register_forward_hook(feed)
            for name, feed in zip(layers, self._feeds, strict=True)
        ]
        self._claim_feeds()

    def _claim_feeds(self) -> None:
        for layer, feed in enumerate(self._feeds):
            feed.regularizer, feed.layer = self, layer

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_trained": [], "_measured": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._claim_feeds()

    def _trains(self, module: nn.Module) -> bool:
        return (
            self.training
            and (module.training or self._model[0].training)
            and torch.is_grad_enabled()
        )

    def _take(self, layer: LayerClusters, module: nn.Module, y: Tensor) -> None:
        if self._trains(module):
            self._trained.append(layer(y, True))
            return
        self._measured[layer.name] = layer(y, False)
        if self.training and torch.is_grad_enabled() and layer.centers.numel() == 0:
            warnings.warn(
                f"{layer.name} is not clustered, since the model is in eval(); its penalty is 0",
                stacklevel=1,
            )

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """Puts the stored layers in this module's order."""
        places = {}
        for key, value in state.items():
            found = re.fullmatch(re.escape(prefix) + r"layers\.(\d+)\._extra_state", key)
            if found and (name := LayerClusters.name_in(value)) is not None:
                places[without_wrappers(name)] = found[1]
        names = [without_wrappers(layer.name) for layer in self.layers]
        if places:
            stored = {
                key: state.pop(key) for key in list(state) if key.startswith(prefix + "layers.")
            }
            for i, name in enumerate(names):
                for part in ("centers", "hits", "_extra_state"):
                    if (key := f"{prefix}layers.{places.get(name)}.{part}") in stored:
                        state[f"{prefix}layers.{i}.{part}"] = stored[key]
        super()._load_from_state_dict(state, prefix, *rest)
        unexpected_keys = rest[3]
        unexpected_keys += [f"{prefix}layers[{name!r}]" for name in places if name not in names]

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

    @torch.no_grad()
    def nearest_members(
        self,
        loader: Iterable[Any],
        count: int = 8,
        inputs_of: Callable[[Any], Tensor] = first_tensor,
    ) -> dict[str, Members]:
        """Each cluster's `count` nearest members, by layer. Nothing moves, and no mode changes.

        Args:
            loader: batches, such as a DataLoader's.
            inputs_of: the model's input in a batch; by default the batch, or its first part.
        """
        if count < 1:
            raise ValueError(f"count is {count}, and must be at least 1")
        (model,), seen = self._model, 0
        found = {layer.name: Members(layer, count) for layer in self.layers}
        modules = dict(model.named_modules(remove_duplicate=False))
        outputs: dict[str, Tensor] = {}

        def keeper(name: str) -> Callable[..., None]:
            return lambda _module, _inputs, y: outputs.update(
                {name: (y[0] if isinstance(y, tuple) else y).clone()}
            )

        with ExitStack() as undo:
            for module in model.modules():
                undo.callback(setattr, module, "training", module.training)
            for name, feed in zip(found, self._feeds, strict=True):
                undo.callback(setattr, feed, "regularizer", feed.regularizer)
                feed.regularizer = None
                undo.enter_context(modules[name].register_forward_hook(keeper(name)))
            model.eval()
            device = next(model.parameters(), self.layers[0].centers).device
            for numbers, batch in numbered(loader):
                images = inputs_of(batch)
                indices = torch.tensor(numbers or range(seen, seen + len(images)))
                seen += len(images)
                model(images.to(device))
                while outputs:
                    name, y = outputs.popitem()
                    found[name]._add(y, indices)
                    found[name]._keep_images(images, indices)
        if seen == 0:
            raise ValueError("the loader gave no batches")
        return found

    def remove(self) -> None:
        """Takes the hooks off the model, as before exporting it."""
        for hook in self._hooks:
            hook.remove()
