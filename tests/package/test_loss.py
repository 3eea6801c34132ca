"""cluster_loss, from an installed parsimony_torch, on a GPU too if there is one."""

import pytest
import torch
from parsimony_torch import cluster_loss
from parsimony_torch._rows import readable

MODES = ("sample", "spatial", "channel")
LAYOUTS = {
    "contiguous": lambda: torch.randn(6, 20, 5, 7),
    "channels last": lambda: torch.randn(6, 5, 7, 20).permute(0, 3, 1, 2),
    "a slice": lambda: torch.randn(6, 20, 5, 14)[..., ::2],
    "pooled": lambda: torch.randn(9, 20, 1, 1),
    "one channel": lambda: torch.randn(9, 1, 4, 3),
    "matrix": lambda: torch.randn(30, 11),
    "tokens": lambda: torch.randn(6, 13, 24),
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def rows_of(y, mode):
    y = y.permute(0, 2, 3, 1).flatten(1, 2) if y.dim() == 4 else y
    if y.dim() == 2 or mode == "sample":
        return y.flatten(1)
    return (y if mode == "spatial" else y.transpose(1, 2)).flatten(0, 1)


def plain(y, centers, mode, alpha=0.9):
    rows = rows_of(y, mode)
    with torch.no_grad():
        nearest = torch.cdist(rows, centers).argmin(1)
        for k in nearest.unique():
            centers[k].lerp_(rows[nearest == k].mean(0), alpha)
    return (rows - centers[nearest]).square().mean() / 2


def operands(layout="contiguous", mode="spatial", device="cpu"):
    torch.manual_seed(0)
    y = LAYOUTS[layout]().to(device).requires_grad_()
    return y, torch.randn(4, rows_of(y, mode).shape[1], device=device)


def outcome(loss, y, centers, mode, factor=1.0):
    centers = centers.clone()
    value = loss(y, centers, mode)
    return value, centers, torch.autograd.grad(factor * value, y)[0]


def assert_near(actual, expected, tolerance=1e-4):
    for a, b in zip(actual, expected, strict=True):
        assert (a - b).abs().max() <= tolerance * b.abs().max()


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=[needs_gpu, pytest.mark.gpu])]
)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("mode", MODES)
def test_against_float64(mode, layout, device):
    y, centers = operands(layout, mode, device)
    for factor in (1.0, 1024.0):
        assert_near(
            outcome(cluster_loss, y, centers, mode, factor),
            outcome(plain, y.double(), centers.double(), mode, factor),
        )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32(dtype):
    y, centers = operands()
    with torch.autocast("cpu", dtype):
        actual = outcome(cluster_loss, y.to(dtype), centers, "spatial", 65536.0)
    expected = outcome(plain, y.to(dtype).double(), centers.double(), "spatial", 65536.0)
    assert actual[2].dtype == dtype
    assert_near(actual[:2], expected[:2])
    assert_near(actual[2:], expected[2:], 1e-2)


@pytest.mark.parametrize("layout", ["contiguous", "channels last"])
@pytest.mark.parametrize("mode", MODES)
def test_bfloat16_rows_are_read_as_they_lie(mode, layout):
    y, centers = operands(layout, mode)
    y = y.detach().bfloat16().requires_grad_()
    actual = outcome(cluster_loss, y, centers, mode, 1.0)
    expected = outcome(plain, y.double(), centers.double(), mode, 1.0)
    assert_near(actual[:2], expected[:2])
    assert_near(actual[2:], expected[2:], 2**-7)
    if layout == "channels last" or mode != "sample":
        assert readable(y, mode).data_ptr() == y.data_ptr()


@pytest.mark.parametrize("layout", ["contiguous", "channels last"])
@pytest.mark.parametrize("mode", MODES)
def test_opcheck(mode, layout):
    y, centers = operands(layout, mode)
    torch.library.opcheck(torch.ops.parsimony.update, (y.detach(), centers, mode, 0.9))
    assignments, _ = torch.ops.parsimony.update(y.detach(), centers, mode, 0.9)
    torch.library.opcheck(torch.ops.parsimony.penalty, (y, centers, assignments, mode, 0.5))


def test_it_compiles_whole():
    y, centers = operands("channels last", "channel")

    def loss(y, centers, mode):
        return 3 * cluster_loss(y.tanh(), centers, mode)

    assert_near(
        outcome(torch.compile(loss, fullgraph=True), y, centers, "channel"),
        outcome(loss, y, centers, "channel"),
    )


@needs_gpu
@pytest.mark.gpu
def test_it_is_captured_in_a_graph():
    y, centers = operands(device="cuda")
    expected, graph = (
        outcome(cluster_loss, y.detach().requires_grad_(), centers, "spatial"),
        torch.cuda.CUDAGraph(),
    )
    with torch.cuda.graph(graph):
        actual = outcome(cluster_loss, y, centers, "spatial")
    for _ in range(2):
        graph.replay()
    assert_near(actual, expected, 0)


@pytest.mark.parametrize(
    ("y", "centers", "options", "error"),
    [
        (torch.ones(3, 4), torch.ones(2, 5), {}, "K x 4"),
        (torch.ones(3, 4), torch.ones(0, 4), {}, "K x 4"),
        (torch.ones(0, 4), torch.ones(2, 4), {}, "not empty"),
        (torch.ones(4), torch.ones(2, 4), {}, "N x C"),
        (torch.ones(3, 4).double(), torch.ones(2, 4), {}, "float64"),
        (torch.ones(3, 4), torch.ones(2, 4).half(), {}, "float32"),
        (torch.ones(3, 4), torch.ones(4, 2).T, {}, "contiguous"),
        (torch.ones(3, 4), torch.ones(2, 4, device="meta"), {}, "on meta"),
        (torch.ones(3, 4), torch.ones(2, 4), {"mode": "rows"}, "sample, spatial"),
        (torch.ones(3, 4), torch.ones(2, 4), {"alpha": float("nan")}, "alpha"),
    ],
)
def test_wrong_operands_are_exceptions(y, centers, options, error):
    with pytest.raises((TypeError, ValueError), match=error):
        cluster_loss(y, centers, **options)
