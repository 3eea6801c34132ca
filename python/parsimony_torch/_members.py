"""Each cluster's nearest members over a data loader, and their picture."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from . import _ops
from ._layer import LayerClusters
from ._rows import with_usual_axes

if TYPE_CHECKING:
    from PIL.Image import Image

KEPT_SIDE = 160


def numbered(loader: Iterable[Any]) -> Iterator[tuple[Sequence[int] | None, Any]]:
    """Each batch with its indices in the data set, if those can be known."""
    if (
        not isinstance(loader, DataLoader)
        or loader.batch_sampler is None
        or isinstance(loader.dataset, IterableDataset)
    ):
        return ((None, batch) for batch in loader)
    order = list(loader.batch_sampler)
    same = DataLoader(
        loader.dataset,
        batch_sampler=order,
        num_workers=loader.num_workers,
        collate_fn=loader.collate_fn,
        worker_init_fn=loader.worker_init_fn,
    )
    return zip(order, same, strict=True)


class Members:
    """One layer's, with at most one from each image. The tensors are K x count, nearest first.

    Attributes:
        indices: in a DataLoader's data set, also if it shuffles; otherwise in order of arrival.
            It is -1 where a cluster has no more members.
        positions: a spatial member's token, or row * width + column; a channel; or 0.
        distances: Euclidean, from the centre.
        sizes: how many rows each cluster has.
    """

    def __init__(self, layer: LayerClusters, count: int) -> None:
        if layer.centers.numel() == 0:
            raise RuntimeError(f"{layer.name} has no centres yet; train a step, or load a state")
        self._layer, k = layer, len(layer.centers)
        self.indices, self.positions = torch.full((k, count), -1), torch.full((k, count), -1)
        self.distances = torch.full((k, count), math.inf)
        self.sizes = torch.zeros(k, dtype=torch.int64)
        self._grid: tuple[int, int, int] | None = None  # height, width, and tokens before it
        self._images: dict[int, Tensor] = {}

    def _rows(self, y: Tensor) -> Tensor:
        """N x (rows per image) x D."""
        if y.dim() == 2:
            return y[:, None]
        if self._layer.mode == "spatial":
            side = math.isqrt(y.shape[1])
            self._grid = (*y.shape[2:], 0) if y.dim() == 4 else (side, side, y.shape[1] - side**2)
        tokens = y.flatten(2).transpose(1, 2) if y.dim() == 4 else y
        by_mode = {"spatial": tokens, "channel": tokens.transpose(1, 2)}
        return by_mode.get(self._layer.mode, tokens.flatten(1)[:, None])

    def _add(self, y: Tensor, indices: Tensor) -> None:
        layer = self._layer
        y = with_usual_axes(y, layer.mode, layer.channel_dim)
        if len(y) != len(indices):
            raise ValueError(f"{layer.name} gave {len(y)} samples for {len(indices)} images")
        centers = layer.centers.to(y.device, torch.float32)
        clusters = _ops.update(y, centers, layer.mode, 0.0)[0].view(len(y), -1).long()
        distances, clusters = (self._rows(y) - centers[clusters]).norm(dim=2).cpu(), clusters.cpu()
        self.sizes += clusters.flatten().bincount(minlength=len(centers))
        least = torch.full((len(y), len(centers)), math.inf)
        least.scatter_reduce_(1, clusters, distances, "amin")
        if_least = torch.arange(clusters.shape[1]).where(distances == least.gather(1, clusters), -1)
        positions = torch.full(least.shape, -1).scatter_reduce(1, clusters, if_least, "amax")

        # Stable, so that an empty place keeps its -1.
        self.distances, order = torch.cat([self.distances, least.T], 1).sort(dim=1, stable=True)
        count = self.indices.shape[1]
        self.distances, order = self.distances[:, :count], order[:, :count]
        arriving = indices.expand(len(centers), -1)
        self.indices = torch.cat([self.indices, arriving], 1).gather(1, order)
        self.positions = torch.cat([self.positions, positions.T], 1).gather(1, order)

    def _keep_images(self, images: Tensor, indices: Tensor) -> None:
        if images.dim() != 4 or images.shape[1] not in (1, 3):
            return
        wanted = set(self.indices.flatten().tolist())
        self._images = {i: image for i, image in self._images.items() if i in wanted}
        for i, image in zip(indices.tolist(), images, strict=True):
            if i in wanted:
                small = image[None].float()
                if max(image.shape) > KEPT_SIDE:
                    small = F.interpolate(small, KEPT_SIDE, mode="bilinear", antialias=True)
                self._images[i] = small[0].to("cpu", copy=True)

    def picture(self, clusters: Iterable[int] | None = None, side: int = 96) -> "Image":
        """A row for each cluster, by default the 20 largest. It needs Pillow.

        A spatial member has a box round its position. Colours are stretched to the full range,
        which undoes the usual normalisation.
        """
        from PIL import Image, ImageDraw

        if not self._images:
            raise ValueError("a picture needs inputs of N x 1 x H x W or N x 3 x H x W")
        if clusters is None:
            largest = self.sizes.argsort(descending=True, stable=True)[:20]
            clusters = largest[self.sizes[largest] > 0].tolist()
        rows, margin, pitch = list(clusters), 80, side + 4
        ranges = torch.stack(
            [torch.stack(x.flatten(1).aminmax(dim=1)) for x in self._images.values()]
        )
        low, high = ranges[:, 0].amin(0), ranges[:, 1].amax(0)
        page = Image.new(
            "RGB", (margin + pitch * self.indices.shape[1], pitch * len(rows)), "white"
        )
        for row, cluster in enumerate(rows):
            caption = f"cluster {cluster}\n{int(self.sizes[cluster])} rows"
            ImageDraw.Draw(page).text((4, row * pitch + side // 3), caption, "black")
            for column in (self.indices[cluster] >= 0).nonzero().flatten().tolist():
                pixels = self._images[int(self.indices[cluster, column])].permute(1, 2, 0)
                pixels = (255 * (pixels - low) / (high - low).clamp(min=1e-9)).round().byte()
                cell = Image.fromarray(pixels.expand(-1, -1, 3).contiguous().numpy())
                cell = cell.resize((side, side))
                if box := self._box(int(self.positions[cluster, column]), side):
                    ImageDraw.Draw(cell).rectangle(box, outline="red", width=2)
                page.paste(cell, (margin + column * pitch, row * pitch))
        return page

    def _box(self, position: int, side: int) -> tuple[float, ...] | None:
        if self._grid is None or position < self._grid[2]:
            return None
        height, width, skipped = self._grid
        row, column = divmod(position - skipped, width)
        x, y = (column + 0.5) * side / width, (row + 0.5) * side / height
        reach = max(side / min(height, width) / 2, side / 12)
        return x - reach, y - reach, x + reach, y + reach
