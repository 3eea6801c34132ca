"""The kernels as PyTorch operators. Whatever they are given is checked before its address is."""

from typing import Any

import torch
from torch import Tensor

from . import _checker, _kernels  # type: ignore[attr-defined]
from ._rows import check_activations, readable, row_length, rows_of

_kernels.set_checker_command(_checker.command(_kernels.__file__))


def check_operands(y: Tensor, centers: Tensor, mode: str) -> None:
    check_activations(y, mode)
    if not isinstance(centers, Tensor) or centers.dtype != torch.float32:
        raise TypeError("centers must be a float32 tensor")
    length = row_length(y, mode)
    if centers.dim() != 2 or centers.shape[0] == 0 or centers.shape[1] != length:
        raise ValueError(
            f"{mode} rows of {tuple(y.shape)} need centers of K x {length}, "
            f"not {tuple(centers.shape)}"
        )
    if centers.device != y.device:
        raise ValueError(f"the activations are on {y.device}, and the centers on {centers.device}")
    if not centers.is_contiguous():
        raise ValueError("centers must be contiguous, since they are moved in place")


def allows_tf32() -> bool:
    # From PyTorch 2.9 the older switch raises once the newer one has been set.
    matmul = torch.backends.cuda.matmul
    precision = getattr(matmul, "fp32_precision", None)
    return matmul.allow_tf32 if precision is None else precision == "tf32"


def is_recomputing() -> bool:
    """A forward pass within a backward one is torch.utils.checkpoint's second."""
    return torch._C._current_graph_task_id() != -1


def launch(kernel: str, y: Tensor, centers: Tensor, mode: str, *arguments: object) -> None:
    """On PyTorch's stream or threads. It frees the scratch space in the stream's order."""
    if max(y.numel(), centers.numel()) > _kernels.max_elements:
        raise ValueError(f"a tensor may have at most {_kernels.max_elements} values")
    scratch = []

    def lend(size: int) -> int:
        scratch.append(torch.empty(size, dtype=torch.uint8, device=y.device))
        return scratch[-1].data_ptr()

    gpu = y.device.index if y.is_cuda else -1
    stream = torch.cuda.current_stream(gpu).cuda_stream if y.is_cuda else 0
    # Labels are exact at any precision, and TF32 holds all of a bfloat16 value.
    in_bf16 = y.dtype == torch.bfloat16
    tf32 = y.is_cuda and (in_bf16 or allows_tf32())
    borrowed = _kernels.Borrowed(torch.get_num_threads(), gpu, stream, tf32, lend)
    addresses = (a.data_ptr() if isinstance(a, Tensor) else a for a in arguments)
    with torch.cuda.device(gpu):
        getattr(borrowed, kernel + "_bf16" * in_bf16)(rows_of(y, mode), *addresses)


def empty_assignments(
    y: Tensor, centers: Tensor, row_mode: str, alpha: float = 0
) -> tuple[Tensor, Tensor]:
    rows = y.numel() // row_length(y, row_mode)
    return y.new_empty(rows, dtype=torch.int32), y.new_zeros(centers.shape[0], dtype=torch.int32)


# PyTorch cannot compile a mutating operator that has an argument called `mode`.
@torch.library.custom_op("parsimony::update", mutates_args=["centers"])
def update(y: Tensor, centers: Tensor, row_mode: str, alpha: float) -> tuple[Tensor, Tensor]:
    """Each row's nearest centre and, if the centres move, each one's count.

    They stay at alpha 0, for a batch that is not finite, and for one that is being recomputed.
    """
    check_operands(y, centers, row_mode)
    y, k = readable(y, row_mode), centers.shape[0]
    assignments, counts = empty_assignments(y, centers, row_mode)
    unused_hits = y.new_empty(k, dtype=torch.int64)
    if is_recomputing() or (alpha > 0 and y.is_cpu and not y.sum().isfinite()):
        alpha = 0.0
    # Asking a GPU would wait for it, so there the move is undone instead.
    before = centers.clone() if alpha > 0 and y.is_cuda else None
    launch("update", y, centers, row_mode, k, y, centers, alpha, assignments, counts, unused_hits)
    if before is not None:
        undo_unless_finite(centers, before, counts)
    return assignments, counts


def undo_unless_finite(centers: Tensor, before: Tensor, counts: Tensor) -> None:
    finite = centers.sum().isfinite()
    torch.where(finite, centers, before, out=centers)
    counts.mul_(finite)


def empty_penalty(
    y: Tensor, centers: Tensor, assignments: Tensor, mode: str, weight: float
) -> tuple[Tensor, Tensor]:
    return y.new_empty((), dtype=torch.float32), torch.empty_like(readable(y, mode))


@torch.library.custom_op("parsimony::penalty", mutates_args=[])
def penalty(
    y: Tensor, centers: Tensor, assignments: Tensor, mode: str, weight: float
) -> tuple[Tensor, Tensor]:
    """weight * R and its gradient, for assignments from `update`.

    With the gradient in hand, nothing depends on y or the centres staying as they are.
    """
    check_operands(y, centers, mode)
    y = readable(y, mode)
    if (assignments.dtype, assignments.device, assignments.shape, assignments.is_contiguous()) != (
        torch.int32,
        y.device,
        rows_of(y, mode)[:1],
        True,
    ):
        raise ValueError("assignments must be what parsimony::update gave for these activations")
    value, gradient = empty_penalty(y, centers, assignments, mode, weight)
    launch(
        "penalty",
        y,
        centers,
        mode,
        centers.shape[0],
        y,
        centers,
        assignments,
        weight / y.numel(),
        value,
        gradient,
    )
    return value if weight == 1 else value.mul_(weight), gradient


def keep_gradient(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(output[1])


def scale_gradient(ctx: Any, upstream: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if upstream is None:
        return (None,) * 5
    (gradient,) = ctx.saved_tensors
    # A loss is usually just added, and on a CPU finding that out is free and saves a pass.
    is_one = type(upstream) is Tensor and upstream.is_cpu and upstream.item() == 1
    dy = gradient if is_one else gradient * upstream
    return dy, None, None, None, None


update.register_fake(empty_assignments)
penalty.register_fake(empty_penalty)
penalty.register_autograd(scale_gradient, setup_context=keep_gradient)


def penalty_value(
    y: Tensor, centers: Tensor, assignments: Tensor, mode: str, weight: float
) -> Tensor:
    """Its gradient is kept even under torch.utils.checkpoint, since the centres will have moved."""
    if torch.compiler.is_compiling():
        return penalty(y, centers, assignments, mode, weight)[0]
    with torch.autograd.graph.saved_tensors_hooks(Tensor.detach, Tensor.detach):
        return penalty(y, centers, assignments, mode, weight)[0]


def seed(y: Tensor, centers: Tensor, mode: str, replace: list[bool], key: int) -> None:
    """Draws the marked centres from y's rows by k-means++."""
    check_operands(y, centers, mode)
    y = readable(y.float(), mode)
    launch("seed", y, centers, mode, y, replace, key % 2**64, centers)
