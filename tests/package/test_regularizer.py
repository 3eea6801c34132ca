import copy
import io
import re
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from parsimony_torch import ClusterRegularizer, cluster_loss
from torch import nn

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
