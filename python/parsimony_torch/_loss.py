from torch import Tensor

from . import _ops
from ._rows import readable, with_usual_axes


def check_alpha(alpha: float) -> None:
    if not 0 <= alpha <= 1:
        raise ValueError(f"alpha is {alpha}, and not from 0 to 1")


def cluster_loss(
    y: Tensor,
    centers: Tensor,
    mode: str = "spatial",
    alpha: float = 0.9,
    channel_dim: int | None = None,
) -> Tensor:
    """Half the mean squared distance of y's values from their rows' centres.

    Each row goes to its nearest centre, and each centre with rows then moves, in place, a share
    `alpha` of the way to their mean. The gradient holds the moved centres fixed. A batch that is
    not finite moves nothing.

    Args:
        y: N x C x H x W, N x T x C, or N x C, whose rows are always its samples.
        centers: K x D, float32.
        mode: what a row is. "sample": a whole image, in H, W, C order. "spatial": a position's
            or token's C values. "channel": one channel's map.
        alpha: from 0, which moves nothing, to 1.
        channel_dim: y's axis of channels, if it is another: -1 for N x H x W x C.
    """
    y = with_usual_axes(y, mode, channel_dim)
    _ops.check_operands(y, centers, mode)
    check_alpha(alpha)
    y, centers = readable(y, mode), centers.detach()
    assignments, _ = _ops.update(y.detach(), centers, mode, alpha)
    return _ops.penalty_value(y, centers, assignments, mode, 1.0)
