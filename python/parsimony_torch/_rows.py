"""A tensor as the rows that a mode clusters, where they lie."""

import torch
from torch import Tensor

MODES = ("sample", "spatial", "channel")


def check_activations(y: Tensor, mode: str) -> None:
    if mode not in MODES:
        raise ValueError(f"mode is {mode!r}, and not one of {', '.join(MODES)}")
    if not isinstance(y, Tensor):
        raise TypeError(f"activations must be a tensor, not {type(y).__name__}")
    if y.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"activations must be float32, float16 or bfloat16, not {y.dtype}")
    if y.dim() not in (2, 3, 4) or y.numel() == 0:
        raise ValueError(
            "activations must be N x C, N x T x C or N x C x H x W, and not empty; "
            f"got {tuple(y.shape)}"
        )
    if y.device.type not in ("cpu", "cuda", "meta") or y.layout != torch.strided:
        raise ValueError(
            f"activations must be dense, on a CPU or a CUDA GPU; got {y.layout} on {y.device}"
        )


def with_usual_axes(y: Tensor, mode: str, channel_dim: int | None) -> Tensor:
    """A checked view of y whose channels are second in a map, and otherwise last."""
    check_activations(y, mode)
    if channel_dim is None:
        return y
    if not -y.dim() < channel_dim < y.dim() or channel_dim == 0:
        raise ValueError(
            f"channel_dim is {channel_dim}, and {tuple(y.shape)} has no such axis after the batch"
        )
    return y.movedim(channel_dim, 1 if y.dim() == 4 else -1)


def row_length(y: Tensor, mode: str) -> int:
    channels = y.shape[1 if y.dim() == 4 else -1]
    per_image = y.numel() // y.shape[0]
    if mode == "sample" or y.dim() == 2:
        return per_image
    return channels if mode == "spatial" else per_image // channels


def readable(y: Tensor, mode: str) -> Tensor:
    """In float32 or bfloat16, and copied only if the kernels cannot read it as it lies."""
    y = y if y.dtype == torch.bfloat16 else y.float()
    if y.dim() < 4 or (mode != "sample" and y.is_contiguous()):
        return y.contiguous()
    return y.contiguous(memory_format=torch.channels_last)


def rows_of(y: Tensor, mode: str) -> tuple[int, int, int]:
    """A readable tensor's rows: their count, their length, and how many of them alternate."""
    length = row_length(y, mode)
    count = y.numel() // length
    channels_last = y.dim() < 4 or y.is_contiguous(memory_format=torch.channels_last)
    in_order = y.dim() == 2 or mode == "sample" or (mode == "spatial") == channels_last
    return count, length, 1 if in_order else count // y.shape[0]
