"""From a folder of photographs to predictions, with the ResNets."""

import json
import shutil
import sys

import numpy as np
import pytest
from helpers import (
    ROOT,
    checkpoint,
    classify,
    contents,
    execute,
    inspect,
    load_tensors,
    refusal,
    rows_of,
    run,
    summary,
    weights_of,
    write_classes,
)

SMALL = "--model resnet20 --image-size 12 --batch 6"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("photos"), ("=ant", "bee", "cow"), 10, 40)


@pytest.fixture(scope="module")
def tuned(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    flags = "--preset photos --no-pretrained --epochs 12 --lr 0.02 --cluster layer3=spatial"
    flags += " --cluster avgpool=sample --lambda 0.1,avgpool=0.2 --clusters 3 --report"
    assert "validation 100.0%" in classify(SMALL, flags, "--data", photos, "--out", folder).stderr
    return folder


@pytest.mark.parametrize("model", ["resnet18", "resnet50"])
def test_the_real_weights_give_torchvisions_logits(tmp_path, photos, model):
    torch, torchvision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    from examples.to_onnx import pixels_of

    weights = load_tensors(weights_of(model))[0]
    classify(
        "--model",
        model,
        "--steps 0 --batch 2 --init",
        weights_of(model),
        "--data",
        photos,
        "--out",
        tmp_path,
    )
    ours = checkpoint(tmp_path)
    assert all(
        (ours[name] == weights[name]).all()
        for name in weights
        if "fc." not in name and "tracked" not in name
    )
    net = torchvision.models.get_model(model, num_classes=3).double().eval()
    net.load_state_dict({name: torch.tensor(ours[name]) for name in net.state_dict()})
    inspect("features", tmp_path, "--layer avgpool --split test --out", tmp_path / "pooled.npy")
    pixels = np.stack([pixels_of(row["path"]) for row in rows_of(tmp_path / "pooled.rows.csv")])
    x = torch.tensor((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(
        0, 3, 1, 2
    )
    net.fc = torch.nn.Identity()
    logits, expected = (
        pooled @ weights["fc.weight"].T
        for pooled in (np.load(tmp_path / "pooled.npy"), net(x).detach().numpy())
    )
    assert abs(logits - expected).max() < 1e-4


def test_onnx_gives_the_same_probabilities(tmp_path, photos):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("torchvision")
    from examples.to_onnx import pixels_of

    classify(
        "--model resnet18 --image-size 32 --steps 3 --lr 1e-4 --batch 8 --data",
        photos,
        "--out",
        tmp_path,
    )
    execute([sys.executable, ROOT / "examples/to_onnx.py", tmp_path, tmp_path / "model.onnx"])
    image = photos / "bee" / "0.png"
    ((theirs,),) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        ["probabilities"], {"pixels": pixels_of(image, 32)[None]}
    )
    for entry in inspect("predict", tmp_path, image)[0]["top"]:
        assert 0.001 < entry["probability"] == pytest.approx(theirs[entry["label"]], abs=1e-5)


def test_a_model_without_published_weights_asks_for_them(tmp_path):
    assert "--init" in refusal("--preset photos --model resnet20 --out", tmp_path / "run", status=2)


def test_named_layers_and_the_best_checkpoint(tuned):
    assert {name for name in checkpoint(tuned) if "centers" in name} == {
        "layer3.centers",
        "avgpool.centers",
    }
    lines = [json.loads(line) for line in (tuned / "metrics.jsonl").read_text().splitlines()]
    best = max(
        (line["validation_accuracy"], line["step"])
        for line in lines
        if "validation_accuracy" in line
    )
    assert (
        load_tensors(tuned / "best.safetensors")[0]["state.steps"][0]
        == best[1]
        == summary(tuned)["best"]["step"]
    )
    assert not any("test_accuracy" in line for line in lines)
    assert inspect("evaluate", tuned, "--best --split validation")["accuracy"] == best[0]
    assert all(
        part in (tuned / "report.html").read_text()
        for part in ("Accuracy per class", "confident mistakes", "K = 3")
    )


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--cluster layer9=spatial", "layer3"),
        ("--freeze layer9", "layer3"),
        ("--freeze fc", "nothing to train"),
        ("--cluster layer3=spatial --lambda layer2=1", "no value"),
    ],
)
def test_wrong_layers_are_usage_errors(flags, named):
    assert named in refusal(SMALL, "--dry-run", flags, status=2)


def test_freezing(tmp_path, photos, tuned):
    classify(
        SMALL,
        "--steps 3 --freeze layer2 --init",
        tuned / "checkpoint.safetensors",
        "--data",
        photos,
        "--out",
        tmp_path,
    )
    before, after = checkpoint(tuned), checkpoint(tmp_path)
    for name in (
        "conv1.weight",
        "layer2.2.bn2.running_mean",
        "layer2.2.bn2.bias",
        "layer3.0.conv1.weight",
        "fc.bias",
    ):
        assert (before[name] == after[name]).all() == (not name.startswith(("layer3", "fc")))


@pytest.mark.parametrize(
    "flags", ["sample", "channel", "spatial --temperature 0.5", "sample --unroll 2"]
)
def test_every_kind_of_clustering(tmp_path, photos, flags):
    classify(SMALL, "--steps 3 --clusters 3 --cluster", flags, "--data", photos, "--out", tmp_path)
    assert sum("centers" in name for name in checkpoint(tmp_path)) == 4
    assert 0 < inspect("nmi", tmp_path, "-k 3")["nmi"] <= 1


def test_evaluate_matches_classes_by_name(tmp_path, photos, tuned):
    assert inspect("evaluate", tuned)["accuracy"] == summary(tuned)["test_accuracy"]
    shutil.copytree(photos / "cow", tmp_path / "cow")
    result = inspect("evaluate", tuned, "--data", tmp_path)
    assert (result["accuracy"], result["count"], result["left_out"]) == (100, 3, 7)
    (tmp_path / "cow").rename(tmp_path / "yak")
    assert inspect("evaluate", tuned, "--data", tmp_path)["unknown"]["other_classes"] == ["yak"]


def test_one_bad_image_costs_no_other_prediction(tmp_path, photos, tuned):
    new = shutil.copytree(photos / "=ant", tmp_path / "new")
    (new / "5.png").write_text("broken")
    assert (
        "5.png: cannot be decoded"
        in run("inspect", "predict", tuned, new, "--out", tmp_path / "out.csv", status=1).stderr
    )
    rows = rows_of(tmp_path / "out.csv")
    assert len(rows) == 9 and list(rows[0]) == [
        "path",
        "class",
        "probability",
        "novelty",
        "unknown",
    ]
    assert {row["class"] for row in rows} == {"'=ant"}


def test_assign_gives_the_nearest_centre(tmp_path, tuned):
    inspect("assign", tuned, "--layer avgpool --out", tmp_path / "assigned.csv")
    assigned = {row["path"]: row for row in rows_of(tmp_path / "assigned.csv")}
    assert len(assigned) == 30
    inspect("features", tuned, "--out", tmp_path / "x.npy")
    for x, row in zip(np.load(tmp_path / "x.npy"), rows_of(tmp_path / "x.rows.csv"), strict=True):
        distances, found = (
            np.linalg.norm(checkpoint(tuned)["avgpool.centers"] - x, axis=1),
            assigned[row["path"]],
        )
        assert (found["label"], int(found["cluster"])) == (row["label"], distances.argmin())
        assert float(found["distance"]) == pytest.approx(distances.min(), 1e-3)


def test_a_streamed_run_has_a_resident_runs_bits(tmp_path, photos):
    flags = (
        "--image-size 128 --batch 5 --flip --resized-crop 0.5 --lr 0.001 --data",
        photos,
        "--out",
    )
    classify("--steps 7", *flags, tmp_path / "resident")
    assert (
        "streamed" in classify("--steps 3 --image-memory 1", *flags, tmp_path / "streamed").stderr
    )
    classify("--steps 7 --resume --report", *flags, tmp_path / "streamed")
    resident, streamed = checkpoint(tmp_path / "resident"), checkpoint(tmp_path / "streamed")
    assert all((resident[name] == streamed[name]).all() for name in resident)
    assert (
        summary(tmp_path / "resident")["test_accuracy"]
        == summary(tmp_path / "streamed")["test_accuracy"]
    )
    assert "report.html" in contents(tmp_path / "streamed")
