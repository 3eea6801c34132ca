import copy
import io
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from parsimony_torch import ClusterRegularizer, _ops, cluster_loss
from torch import nn
from torch.utils.checkpoint import checkpoint

LAYERS = {"0": "spatial", "3": "sample"}


def small_model(inplace=True):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(2, 4, 3), nn.ReLU(inplace), nn.Flatten(), nn.Linear(36, 3))


def train(model, regularizer, steps, share=slice(None)):
    for step in steps:
        x = torch.randn(
            8 if step % 3 < 2 else 4, 2, 5, 5, generator=torch.Generator().manual_seed(step)
        )[share]
        model.zero_grad()
        (model(x).square().mean() + regularizer()).backward()
        torch.optim.SGD(model.parameters(), 0.1).step()
    return [*model.parameters(), *regularizer.centers().values()]


def regularized(model, **options):
    return model, ClusterRegularizer(
        model, LAYERS, **{"k": 5, "weight": 2, "reseed_every": 4} | options
    )


def equal(first, second):
    return all(torch.equal(a, b) for a, b in zip(first, second, strict=True))


def test_an_in_place_relu_changes_nothing():
    assert equal(
        train(*regularized(small_model(True)), range(6)),
        train(*regularized(small_model(False)), range(6)),
    )


def test_an_exact_resume():
    model, regularizer = regularized(small_model())
    train(model, regularizer, range(3))
    file = io.BytesIO()
    torch.save([model.state_dict(), regularizer.state_dict()], file)
    resumed = regularized(small_model())
    for module, state in zip(resumed, torch.load(io.BytesIO(file.getvalue())), strict=True):
        module.load_state_dict(state)
    assert equal(train(*resumed, range(3, 10)), train(model, regularizer, range(3, 10)))


def test_drifted_centres_are_drawn_again():
    model, regularizer = regularized(small_model())
    train(model, regularizer, range(1))
    regularizer.centers()["0"][2] = 1000
    regularizer.layers[0].hits[2] = 0
    assert train(model, regularizer, range(1, 4))[-2].max() == 1000
    assert train(model, regularizer, range(4, 5))[-2].max() < 10


def test_a_module_called_twice_counts_twice():
    model, regularizer = regularized(small_model(False))
    train(model, regularizer, range(1))
    centers, x = regularizer.centers()["0"].clone(), torch.randn(2, 4, 2, 5, 5)
    expected = sum(2 * cluster_loss(model[0](part), centers, "spatial") for part in x)
    assert torch.allclose(regularizer(), expected) and torch.equal(
        regularizer.centers()["0"], centers
    )


def test_eval_moves_nothing():
    model, regularizer = regularized(small_model())
    train(model, regularizer, range(4))
    before = copy.deepcopy(regularizer.state_dict())
    model.eval()(torch.randn(7, 2, 5, 5))
    assert regularizer() > 0 and equal(before.values(), regularizer.state_dict().values())
    assert (
        regularizer.assignments()["0"].shape == (7, 9)
        and 1 < regularizer.clusters_in_use()["0"] <= 5
    )


def test_a_wrong_name_lists_the_right_ones():
    with pytest.raises(ValueError, match="no module 'conv'; its modules are 0, 1, 2, 3"):
        ClusterRegularizer(small_model(), {"conv": "spatial"})


def train_on_rank(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    model, regularizer = regularized(small_model(), reseed_every=0)
    model.load_state_dict(torch.load(folder / "model"))
    regularizer.load_state_dict(torch.load(folder / "regularizer"))
    share = slice(rank, None, 2)
    torch.save(
        train(nn.parallel.DistributedDataParallel(model), regularizer, range(1, 5), share),
        folder / f"resumed{rank}",
    )
    model, regularizer = regularized(small_model())
    torch.save(
        train(nn.parallel.DistributedDataParallel(model), regularizer, range(6), share),
        folder / f"fresh{rank}",
    )
    dist.destroy_process_group()


def test_two_ranks_hold_the_centres_of_one(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    model, regularizer = regularized(small_model(), reseed_every=0)
    train(model, regularizer, range(1))
    torch.save(model.state_dict(), tmp_path / "model")
    torch.save(regularizer.state_dict(), tmp_path / "regularizer")
    torch.multiprocessing.spawn(train_on_rank, (tmp_path,), nprocs=2)
    for name in ("resumed", "fresh"):
        assert equal(torch.load(tmp_path / f"{name}0"), torch.load(tmp_path / f"{name}1"))
    for shared, alone in zip(
        torch.load(tmp_path / "resumed0"), train(model, regularizer, range(1, 5)), strict=True
    ):
        assert torch.allclose(shared, alone, atol=1e-5)


def test_the_example_in_the_docs():
    page, names = (Path(__file__).parents[2] / "docs/pytorch.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert names["loss"] > 0 and names["model"].conv1.weight.grad.isfinite().all()
    assert names["regularizer"].centers()["layer3"].shape == (100, 256)


def batch(seed=0):
    return torch.randn(8, 2, 5, 5, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("bad", [float("inf"), float("nan")])
@pytest.mark.parametrize("before", [0, 2, 4], ids=["first", "usual", "reseeding"])
def test_a_batch_that_is_not_finite_moves_nothing(before, bad):
    model, regularizer = regularized(small_model())
    train(model, regularizer, range(before))
    buffers, x = [buffer.clone() for buffer in regularizer.buffers()], batch()
    x[3, 0, 2, 2] = bad
    model(x)
    regularizer()
    assert equal(regularizer.buffers(), buffers)
    assert all(part.isfinite().all() for part in train(model, regularizer, range(3)))


def test_a_gpus_way_to_undo_a_move():
    before, counts = torch.ones(2, 3), torch.tensor([4, 1], dtype=torch.int32)
    moved = 2 * before
    _ops.undo_unless_finite(moved, before, counts)
    assert (moved == 2).all() and counts.tolist() == [4, 1]
    moved[1, 1] = float("inf")
    _ops.undo_unless_finite(moved, before, counts)
    assert (moved == 1).all() and not counts.any()


def test_checkpointing_changes_nothing():
    model, regularizer = regularized(small_model(False))
    twin, twins_regularizer = regularized(small_model(False))
    twin.forward = lambda x: checkpoint(nn.Sequential(*twin), x, use_reentrant=False)
    assert equal(train(twin, twins_regularizer, range(6)), train(model, regularizer, range(6)))
    y = checkpoint(model, batch().requires_grad_(), use_reentrant=True)
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        (y.sum() + regularizer()).backward()


def test_checkpointing_moves_a_losss_centres_once():
    def outcome(call):
        y, centers = batch().requires_grad_(), batch(1).view(-1, 2)[:3].clone()
        call(lambda y: cluster_loss(y.sin(), centers).exp(), y).backward()
        return centers, y.grad

    plain = outcome(lambda loss, y: loss(y))
    again = outcome(lambda loss, y: checkpoint(loss, y, use_reentrant=False))
    assert torch.equal(plain[0], again[0]) and torch.allclose(plain[1], again[1], rtol=0.05)


def saved_and_loaded(thing):
    file = io.BytesIO()
    torch.save(thing, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, saved_and_loaded])
def test_copies_leave_the_original_alone(duplicate):
    pair, untouched = regularized(small_model()), regularized(small_model())
    for one in (pair, untouched):
        train(*one, range(2))
    duplicate(pair[0])(batch())
    of_copy = train(*duplicate(pair), range(2, 6))
    assert equal(train(*pair, range(2, 6)), of_copy)
    assert equal(train(*untouched, range(2, 6)), of_copy)


def test_a_module_in_eval_is_clustered_while_the_model_trains():
    model, regularizer = regularized(small_model())
    model[0].eval()
    assert equal(train(model, regularizer, range(3)), train(*regularized(small_model()), range(3)))
    model, regularizer = regularized(small_model().eval())
    with pytest.warns(UserWarning, match="is not clustered"):
        model(batch())


def test_a_state_dict_loads_by_name():
    model, regularizer = regularized(small_model())
    train(model, regularizer, range(2))
    state = regularizer.state_dict()
    other = ClusterRegularizer(small_model(), dict(reversed(LAYERS.items())), k=5)
    other.load_state_dict(state)
    assert all(torch.equal(other.centers()[name], regularizer.centers()[name]) for name in LAYERS)
    with pytest.raises(RuntimeError, match="Unexpected.*'3'"):
        ClusterRegularizer(small_model(), {"0": "spatial", "2": "sample"}, k=5).load_state_dict(
            state
        )

    without_names = {key: t[0] if key.endswith("state") else t for key, t in state.items()}
    fresh = regularized(small_model())[1]
    fresh.load_state_dict(without_names)
    assert equal(fresh.state_dict().values(), state.values())


@pytest.mark.parametrize("mode", ["sample", "spatial", "channel"])
def test_maps_whose_channels_come_last(mode):
    def outcome(x, **options):
        model = nn.Sequential(nn.Identity())
        regularizer = ClusterRegularizer(model, {"0": mode}, k=3, **options)
        model(x)
        centers = regularizer.centers()["0"]
        return regularizer(), centers, cluster_loss(x, centers.clone(), mode, **options)

    last = outcome(batch().permute(0, 2, 3, 1).contiguous(), channel_dim=-1)
    assert all(map(torch.allclose, last, outcome(batch())))
    with pytest.raises(ValueError, match="channel_dim is 4"):
        outcome(batch(), channel_dim=4)


@pytest.mark.parametrize(
    ("switch", "allowed"),
    [
        ("pass", False),
        ("torch.set_float32_matmul_precision('high')", True),
        ("torch.backends.cuda.matmul.allow_tf32 = True", True),
        ("torch.backends.cuda.matmul.fp32_precision = 'tf32'", True),
        ("torch.backends.fp32_precision = 'tf32'", True),
    ],
)
def test_every_switch_for_tf32(switch, allowed):
    if "fp32_precision" in switch and not hasattr(torch.backends, "fp32_precision"):
        pytest.skip("needs PyTorch 2.9")
    # The switches cannot be put back once they have been mixed.
    code = f"import torch, parsimony_torch as p; {switch}; print(p._ops.allows_tf32())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{allowed}\n"
