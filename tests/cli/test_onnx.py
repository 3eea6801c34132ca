"""examples/to_onnx.py, whose models ONNX Runtime must run to the answers of `predict`."""

import json
import shutil
import sys

import numpy as np
import pytest
from helpers import (
    ROOT,
    classify,
    execute,
    inspect,
    load_tensors,
    run,
    save_tensors,
    scene,
    weights_of,
    write_idx,
)
from PIL import Image


@pytest.fixture(scope="module", autouse=True)
def onnxruntime():
    pytest.importorskip("onnx")
    return pytest.importorskip("onnxruntime")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Classes that overlap, so that no probability is simply 1."""
    folder = tmp_path_factory.mktemp("onnx")
    for number in range(36):
        (folder / "abcd"[number % 4]).mkdir(exist_ok=True)
        mixed = Image.blend(scene(number % 4, 80), scene(100 + number, 80), 0.55)
        mixed.crop((0, 0, 80, 61)).save(folder / "abcd"[number % 4] / f"{number}.png")
    return folder


def write_new_images(folder, size=(75, 58)):
    folder.mkdir()
    for number in range(5):
        scene(number, 80).resize(size).save(folder / f"{number}.png")
    Image.new("RGB", size, "white").save(folder / "blank.png")
    return folder


def export(*arguments, status=0):
    return execute([sys.executable, ROOT / "examples/to_onnx.py", *arguments], status)


def exported_answers(folder, images, *flags):
    """The model's outputs by name, and the answers of `predict`."""
    from onnxruntime import InferenceSession

    from examples.to_onnx import pixels_of

    export(folder, folder / "model.onnx", *flags)
    session = InferenceSession(folder / "model.onnx")
    reading = json.loads(session.get_modelmeta().custom_metadata_map["pixels_of"])
    answers = inspect("predict --precision fp32", folder, images, *flags)
    pixels = np.stack([pixels_of(answer["image"], **reading) for answer in answers])
    parts = [session.run(None, {"pixels": batch}) for batch in (pixels[:1], pixels[1:])]
    (folder / "model.onnx").unlink()
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True)), answers


def check_classifier(folder, images, *flags):
    outputs, answers = exported_answers(folder, images, *flags)
    assert list(outputs) == ["probabilities", "novelty", "unknown"]
    for row, answer in zip(outputs["probabilities"], answers, strict=True):
        for one in answer["top"]:
            assert row[one["label"]] == pytest.approx(one["probability"], abs=1e-4)
    assert any(answer["top"][1]["probability"] > 0.01 for answer in answers)
    novelty = [answer["novelty"] for answer in answers]
    assert outputs["novelty"].tolist() == pytest.approx(novelty, abs=1e-4, rel=1e-4)
    assert outputs["unknown"].tolist() == [answer["unknown"] for answer in answers]
    return outputs


def test_frozen_dinov2_with_its_best_checkpoint_and_large_photographs(tmp_path, data):
    flags = "--preset photos --model dinov2-small --image-size 56 --validation 0.2 --init"
    classify(flags, weights_of("dinov2-small"), "--data", data, "--out", tmp_path / "run")
    images = write_new_images(tmp_path / "new")
    shutil.copy(data / "a/0.png", images / "known.png")
    for turn, size in ((1, (1030, 1101)), (3, (2075, 2061)), (6, (1301, 1027)), (8, (1027, 1101))):
        exif = Image.Exif()
        exif[0x0112] = turn
        scene(turn % 4, 80).resize(size, Image.NEAREST).save(images / f"{turn}.jpg", exif=exif)
    last = check_classifier(tmp_path / "run", images)
    assert 0 < last["unknown"].sum() < len(last["unknown"])
    best = check_classifier(tmp_path / "run", images, "--best", "--rate", "0.9")
    assert best["unknown"].sum() > last["unknown"].sum()


def strengthen(path):
    """AlexNet's first weights give all images one output, and its novelty is then only rounding."""
    tensors, about = load_tensors(path)
    for name, values in tensors.items():
        if name.endswith(".weight") and not name.startswith(("fc8.", "state.")):
            gain = 0.02 if name == "conv1.weight" and about["model"] == "alexnet" else 1
            tensors[name] = values * np.float32(gain * (2 / values[0].size) ** 0.5 / values.std())
    save_tensors(path, tensors, about)


@pytest.mark.parametrize(
    ("model", "side", "flags"),
    [
        ("dinov2-small", 42, "--steps 0 --head mean --fit pad"),
        ("dinov2-base", 28, "--steps 0"),
        ("vit-base", 32, "--steps 0 --fit crop"),
        ("resnet20", 15, "--steps 30 --lr 0.001"),
        ("resnet50", 36, "--steps 0"),
        ("cifarnet", 30, "--steps 0 --conv-std 0.1"),
        ("alexnet", 70, "--steps 0"),
        ("alexnet-torchvision", 64, "--steps 0"),
    ],
)
def test_every_other_classifier(tmp_path, data, model, side, flags):
    folder = tmp_path / "run"
    init = (
        ("--init", weights_of(model))
        if model in ("dinov2-small", "resnet50")
        else ("--no-pretrained",)
    )
    classify(
        f"--model {model} --image-size {side} --batch 4",
        flags,
        *init,
        "--data",
        data,
        "--out",
        folder,
    )
    if "alexnet" in model:
        strengthen(folder / "checkpoint.safetensors")
    inspect("calibrate", folder)
    is_resized_by_stb = model.startswith(("cifarnet", "alexnet"))
    size = (side, side) if is_resized_by_stb else (75, 58)
    check_classifier(folder, write_new_images(tmp_path / "new", size))
    shutil.rmtree(folder)


def test_a_run_on_grey_arrays(tmp_path):
    data, folder = write_idx(tmp_path / "data"), tmp_path / "run"
    classify("--steps 5 --batch 8 --conv-std 0.1 --data", data, "--out", folder)
    check_classifier(folder, write_new_images(tmp_path / "new", (12, 12)))


def test_pixels_of_resizes_as_stb_does(tmp_path):
    """The engine writes its pixels to no file, so a first layer that copies them stands in."""
    from examples.to_onnx import pixels_of

    for name, size in (("a", (75, 58)), ("b", (11, 40))):
        (tmp_path / "files" / name).mkdir(parents=True)
        scene(0, 80).resize(size).save(tmp_path / "files" / name / "x.png")
    folder = tmp_path / "of-files"
    flags = "--steps 0 --batch 2 --test-share 0 --image-size 16 --data"
    classify(flags, tmp_path / "files", "--out", folder)
    tensors, about = load_tensors(folder / "checkpoint.safetensors")
    copying = np.zeros_like(tensors["conv1.weight"])
    copying[range(3), range(3), 2, 2] = 1
    neutral = {"input.mean": np.float32([0]), "input.scale": np.float32([1])}
    save_tensors(
        folder / "checkpoint.safetensors", tensors | neutral | {"conv1.weight": copying}, about
    )
    inspect("features", folder, "--layer conv1 --out", tmp_path / "x.npy")
    for name, seen in zip("ab", np.load(tmp_path / "x.npy"), strict=True):
        ours = pixels_of(tmp_path / "files" / name / "x.png", 16, bicubic=False)
        difference = abs(ours - seen.reshape(16, 16, -1)[..., :3])
        assert difference.max() <= 1 and difference.mean() < 0.01


def test_a_defect_run(tmp_path, data):
    flags = "--image-size 154 --rate 0.2 --init", weights_of("dinov2-small")
    run("defects", *flags, "--data", data / "a", "--out", tmp_path / "run")
    images = write_new_images(tmp_path / "new")
    shutil.copy(data / "a/0.png", images / "known.png")
    outputs, answers = exported_answers(tmp_path / "run", images)
    assert outputs["novelty"].tolist() == pytest.approx([a["novelty"] for a in answers], abs=1e-4)
    assert outputs["defective"].tolist() == [answer["defective"] for answer in answers]
    assert 0 < outputs["defective"].sum() < len(answers)
    for distances, answer in zip(outputs["distances"], answers, strict=True):
        row, column = np.unravel_index(distances.argmax(), (11, 11))
        assert answer["worst_at"] == pytest.approx(
            [(column + 0.5) / 11, (row + 0.5) / 11], abs=1e-3
        )


def test_centres_of_other_weights_are_left_out(tmp_path, data):
    folder = tmp_path / "run"
    classify("--steps 2 --batch 4 --data", data, "--out", folder)
    earlier = (folder / "class-centers.safetensors").read_bytes()
    classify("--resume --steps 4 --out", folder)
    (folder / "class-centers.safetensors").write_bytes(earlier)
    assert "parsimony-inspect calibrate" in export(folder, tmp_path / "x.onnx").stderr
    assert list(exported_answers(folder, data / "a")[0]) == ["probabilities"]


def test_what_cannot_be_exported_says_why(tmp_path, data, trained):
    def reason(*arguments, status=1):
        said = export(*arguments, status=status).stderr
        assert "Traceback" not in said and not (tmp_path / "x.onnx").exists()
        return said

    model = tmp_path / "x.onnx"
    assert "not a run's folder" in reason(data, model)
    assert "no best.safetensors" in reason(trained, model, "--best")
    assert "would be replaced" in reason(trained, trained / "config.toml", status=2)
    run("autoencoder", "--no-report --steps 0 --batch 4 --data", data, "--out", tmp_path / "auto")
    assert "this run is of autoencoder" in reason(tmp_path / "auto", model)
    weights = tmp_path / "auto/checkpoint.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1000])
    assert "is damaged" in reason(tmp_path / "auto", model)
