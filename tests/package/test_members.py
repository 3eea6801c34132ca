import pytest
import torch
from parsimony_torch import ClusterRegularizer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

ROWS = {
    "sample": lambda y: y.permute(0, 2, 3, 1).flatten(1)[:, None],
    "spatial": lambda y: y.flatten(2).transpose(1, 2),
    "channel": lambda y: y.flatten(2),
}


def trained(mode):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
    regularizer, images = ClusterRegularizer(model, {"1": mode}, k=5), torch.randn(11, 3, 6, 7)
    model(images)
    regularizer()
    return model, regularizer, images


@pytest.mark.parametrize("mode", ROWS)
def test_members_are_the_nearest_rows_of_a_shuffled_set(mode):
    model, regularizer, images = trained(mode)
    centers = regularizer.centers()["1"].clone()
    loader = DataLoader(TensorDataset(images, torch.zeros(11)), batch_size=4, shuffle=True)
    members = regularizer.nearest_members(loader, count=3)["1"]
    assert model[1].training and torch.equal(centers, regularizer.centers()["1"])

    rows = ROWS[mode](model[:2].eval()(images)).detach()
    distances, clusters = (rows[:, :, None] - centers).norm(dim=3).min(2)
    assert members.sizes.tolist() == clusters.flatten().bincount(minlength=5).tolist()
    for k in range(5):
        least, positions = distances.where(clusters == k, torch.inf).min(1)
        expected = [i for i in least.argsort().tolist() if least[i].isfinite()][:3]
        empty = [-1] * (3 - len(expected))
        assert members.indices[k].tolist() == expected + empty
        assert members.positions[k].tolist() == positions[expected].tolist() + empty
        assert torch.allclose(members.distances[k, : len(expected)], least[expected], atol=1e-5)


def test_the_picture_shows_each_member_in_a_box():
    _, regularizer, images = trained("spatial")
    batches = [{"pixels": part} for part in images.split(4)]
    with pytest.raises(TypeError, match="inputs_of"):
        regularizer.nearest_members(batches)
    members = regularizer.nearest_members(batches, 2, lambda batch: batch["pixels"])["1"]
    picture = members.picture([3], side=80)
    assert picture.size == (80 + 2 * 84, 84)
    row, column = divmod(int(members.positions[3, 0]), 5)
    assert picture.getpixel((80 + 16 * column + 8, 20 * row)) == (255, 0, 0)


def test_there_must_be_centres():
    with pytest.raises(RuntimeError, match="no centres yet"):
        ClusterRegularizer(nn.Sequential(nn.ReLU()), {"0": "sample"}).nearest_members([])
