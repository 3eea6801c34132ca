"""No score counts an image that was learnt from. Labels are random, so a leak shows as skill."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ROOT,
    checkpoint,
    classify,
    execute,
    idx_bytes,
    inspect,
    load_tensors,
    refusal,
    rows_of,
    run,
    scene,
    summary,
    swap,
    write_classes,
    write_idx,
    write_rows,
    write_scenes,
)
from PIL import Image
from stored_runs import COMMON

SMALL = "--image-size 12 --batch 32 --conv-std 0.1 --threads 1"
MEMORISE = f"{SMALL} --optimizer adamw --lr 0.003 --steps 250"


def names_in(run_folder, split):
    inspect("assign", run_folder, "-k 1 --split", split, "--out", run_folder.parent / "split.csv")
    return [Path(row["path"]).stem for row in rows_of(run_folder.parent / "split.csv")]


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    classify(MEMORISE, "--data", write_scenes(folder / "data", range(160)), "--out", folder / "run")
    assert summary(folder / "run")["train_accuracy"] > 95
    return folder


@pytest.mark.parametrize(
    "change", ["another seed", "more images", "saved anew", "checkpoint alone"]
)
def test_a_run_is_not_tested_on_what_its_ancestors_learnt(tmp_path, parent, change):
    data, init = shutil.copytree(parent / "data", tmp_path / "data"), parent / "run"
    if change == "more images":
        write_scenes(data, range(160, 175))
    for path in list(data.glob("*/*")) if change in ("saved anew", "checkpoint alone") else []:
        Image.open(path).resize((48, 48)).save(path.with_suffix(".jpg"))
        path.unlink()
    if change == "checkpoint alone":
        init = Path(shutil.copy(init / "checkpoint.safetensors", tmp_path / "alone.safetensors"))
    learnt = set(names_in(parent / "run", "train"))
    for seed, name in enumerate(("child", "grandchild"), 1):
        said = classify(
            SMALL,
            "--steps 1 --lr 0 --split-seed",
            seed,
            "--init",
            init,
            "--data",
            data,
            "--out",
            tmp_path / name,
        ).stdout
        init, scores = tmp_path / name, summary(tmp_path / name)
        assert scores["test_count"] > 20 and scores["test_accuracy"] < 50
        assert f"left out: {scores['test_left_out']} images" in said
        assert not learnt & set(names_in(init, "test"))
        assert inspect("evaluate", init)["accuracy"] == scores["test_accuracy"]


def test_evaluate_scores_only_the_images_that_are_new(tmp_path, parent):
    data = write_scenes(shutil.copytree(parent / "data", tmp_path / "grown"), range(160, 200))
    for path in list(data.glob("*/*")):
        path.rename(path.with_name(f"renamed-{path.name[::-1]}.png"))
    score = inspect("evaluate", parent / "run", "--data", data)
    assert (score["count"], score["left_out"]) == (32 + 40, 128) and score["accuracy"] < 45
    assert inspect("evaluate", parent / "run", "--split train")["count"] == 128
    assert inspect("evaluate", parent / "run", "--split train --data", data)["count"] == 128
    for name in names_in(parent / "run", "train")[::8]:
        (tmp_path / "shots" / "abcd"[int(name) % 4]).mkdir(parents=True, exist_ok=True)
        scene(int(name), shift=2).save(tmp_path / "shots" / "abcd"[int(name) % 4] / f"{name}.jpg")
    assert "left out all 16 images" in refusal(
        "evaluate", parent / "run", "--data", tmp_path / "shots", name="inspect"
    )


@pytest.mark.parametrize("kind", ["copies", "saved anew", "bursts", "long bursts", "links"])
def test_a_drawn_split_keeps_a_family_together(tmp_path, kind):
    data = write_scenes(tmp_path / "data", range(60))
    for path in list(data.glob("*/*")):
        for i in range(1, 12 if kind == "long bursts" else 3):
            other = path.with_name(
                f"{path.stem}+{i}.{'png' if kind in ('copies', 'links') else 'jpg'}"
            )
            shot = scene(int(path.stem), shift=i % 5 if "bursts" in kind else 0)
            other.symlink_to(path) if kind == "links" else shot.save(other, quality=95 - 3 * i)
    classify(SMALL, "--steps 1 --validation 0.25 --data", data, "--out", tmp_path / "run")
    sides = [
        {name.split("+")[0] for name in names_in(tmp_path / "run", split)}
        for split in ("train", "validation", "test")
    ]
    assert [len(side) for side in sides] == [36, 12, 12]
    assert (
        inspect("features", tmp_path / "run", "--split train --out", tmp_path / "x.npy")["rows"]
        == summary(tmp_path / "run")["train_count"]
    )


@pytest.mark.parametrize("version", ["square", "grey", "brighter"])
def test_other_versions_of_training_images_are_left_out(tmp_path, version):
    for number in range(16):
        image = scene(number, 90).resize((120, 90))
        other = {
            "square": image.crop((15, 0, 105, 90)),
            "grey": image.convert("L"),
            "brighter": image.point(lambda level: 1.3 * level),
        }[version]
        for folder, one in (("first", image), ("second", other)):
            (tmp_path / "data" / folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            one.save(tmp_path / "data" / folder / "ab"[number % 2] / f"{number}.jpg")
    for learnt, scored in (("first", "second"), ("second", "first")):
        classify(
            SMALL,
            "--steps 1 --test-share 0 --data",
            tmp_path / "data" / learnt,
            "--out",
            tmp_path / learnt,
        )
        assert "left out all 16" in refusal(
            "evaluate", tmp_path / learnt, "--data", tmp_path / "data" / scored, name="inspect"
        )


def test_images_from_a_fixed_camera_are_no_burst(tmp_path):
    for i, noise in enumerate(np.random.default_rng(0).normal(0, 6, (40, 32, 32, 3))):
        (tmp_path / "data" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        pixels = (scene(i % 2) + noise).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(tmp_path / "data" / "ab"[i % 2] / f"{i}.png")
    assert (
        "fixed camera"
        in classify(SMALL, "--steps 1 --data", tmp_path / "data", "--out", tmp_path / "run").stderr
    )
    assert (
        summary(tmp_path / "run")["test_count"]
        == inspect("evaluate", tmp_path / "run")["count"]
        == 8
    )


def test_copies_in_a_users_own_split_are_left_out(tmp_path):
    write_scenes(tmp_path / "data/train", range(24))
    write_scenes(tmp_path / "data/val", range(20, 32))
    write_scenes(tmp_path / "data/test", [*range(12), *range(40, 48)])
    flags = (SMALL, "--steps 1 --data", tmp_path / "data")
    classify(*flags, "--report --out", tmp_path / "run")
    scores = summary(tmp_path / "run")
    assert [
        scores[f"{split}_{key}"]
        for split in ("validation", "test")
        for key in ("count", "left_out")
    ] == [8, 4, 8, 12]
    assert (
        inspect("evaluate", tmp_path / "run")["count"]
        == inspect("nmi", tmp_path / "run", "-k 2 --split test")["count"]
        == 8
    )
    run("inspect", "report", tmp_path / "run")
    assert "Left out of the test score: 12 images" in (tmp_path / "run/report.html").read_text()

    said = classify(
        *flags, "--cluster sample --unlabeled", tmp_path / "data/test", "--out", tmp_path / "seen"
    ).stdout
    assert "test score: none" in said and summary(tmp_path / "seen")["test_left_out"] == 20
    run("inspect", "compare", tmp_path / "run", tmp_path / "seen", "--out", tmp_path / "both.html")
    for page in ("run/report.html", "both.html"):
        assert str(tmp_path.parent) not in (tmp_path / page).read_text()


def test_a_published_split_is_scored_whole_and_without_its_copies(tmp_path):
    data = write_idx(tmp_path / "idx")
    images = np.random.default_rng(0).integers(0, 256, (70, 12, 12))
    (data / "train-images-idx3-ubyte").write_bytes(idx_bytes(images[:40]))
    (data / "t10k-images-idx3-ubyte").write_bytes(
        idx_bytes(np.concatenate([images[:20], images[50:]]))
    )
    assert "as published" in classify(MEMORISE, "--data", data, "--out", tmp_path / "run").stdout
    scores, again = summary(tmp_path / "run"), inspect("evaluate", tmp_path / "run")
    assert (scores["test_count"], scores["test_copies"], again["copies"]) == (40, 20, 20)
    assert scores["test_accuracy_without_copies"] == pytest.approx(
        2 * scores["test_accuracy"] - 100
    )
    assert scores["test_accuracy_without_copies"] == pytest.approx(again["accuracy_without_copies"])


def test_given_labels_are_not_scored(tmp_path, parent):
    data = write_scenes(tmp_path / "data", range(200, 240))
    rows = [
        {"path": f"{path.parent.name}/{path.name}", "label": path.parent.name}
        for path in sorted(data.glob("*/*"))
    ]
    flags = (
        SMALL,
        "--spread --freeze fc1 --test-share 0 --steps 5 --init",
        parent / "run",
        "--data",
        data,
    )
    classify(
        *flags, "--labels", write_rows(tmp_path / "few.csv", rows[::5]), "--out", tmp_path / "run"
    )
    score = inspect(
        "evaluate", tmp_path / "run", "--labels", write_rows(tmp_path / "all.csv", rows)
    )
    assert (score["count"], score["left_out"], score["guessed"]["count"]) == (32, 8, 32)
    score = inspect(
        "evaluate", tmp_path / "run", "--data", write_scenes(tmp_path / "more", range(200, 250))
    )
    assert (score["count"], score["left_out"], score["guessed"]["count"]) == (10, 40, 32)
    guesses = ("evaluate", tmp_path / "run", "--labels", tmp_path / "run/predictions.csv")
    assert "nothing to score" in refusal(*guesses, name="inspect")
    for table in ("run/predictions.csv", "all.csv"):
        assert "would be replaced" in refusal(
            "predict", tmp_path / "run", data, "--out", tmp_path / table, name="inspect", status=2
        )


def test_corrected_predictions_and_a_users_page_are_kept(tmp_path, parent):
    table, page = tmp_path / "predicted.csv", tmp_path / "mine.html"
    for _ in range(2):
        run("inspect", "predict", parent / "run", parent / "data/a", "--out", table)
    corrected = write_rows(table, [row | {"class": "mine"} for row in rows_of(table)]).read_bytes()
    run("inspect", "predict", parent / "run", parent / "data/a", "--out", table)
    assert (tmp_path / "predicted-1.csv").read_bytes() == corrected
    page.write_text("<h1>Mine</h1>")
    assert "would be replaced" in refusal(
        "compare", parent / "run", "--out", page, name="inspect", status=2
    )


def test_a_run_knows_its_images_under_other_names(tmp_path):
    data = write_scenes(tmp_path / "data", range(40))
    flags = (SMALL, "--validation 0.2 --log-every 1 --resume --data", data, "--out")
    classify("--steps 4", *flags, tmp_path / "whole")
    classify("--steps 2", *flags, tmp_path / "parts")
    for number in range(0, 16):
        swap(*(data / "abcd"[number % 4] / f"{number + more}.png" for more in (0, 20)))
    classify("--steps 4", *flags, tmp_path / "parts")
    assert (
        checkpoint(tmp_path / "parts")["fc2.weight"] == checkpoint(tmp_path / "whole")["fc2.weight"]
    ).all()


def test_a_checkpoint_shows_no_image(parent):
    arrays = load_tensors(parent / "run/checkpoint.safetensors")[0]
    assert (
        sum(
            array.nbytes
            for name, array in arrays.items()
            if re.match(r"state\.(learnt|division)", name)
        )
        < 64 * 160
    )


def test_a_stored_run_is_asked_for_its_data(tmp_path, monkeypatch):
    """7759272 kept no record of what it learnt from."""
    monkeypatch.chdir(tmp_path)
    execute(["tar", "-xf", ROOT / "tests/data/runs-of-7759272.tar.xz"])
    learnt = summary(Path("frozen"))["train_count"]
    for path in write_classes(Path("more"), "abc", 4, 8, seed=1).glob("*/*"):
        path.rename(Path("data", path.parent.name, f"new-{path.name}"))
    score = inspect("evaluate frozen --data data")
    assert (score["left_out"], score["count"]) == (learnt, 36 - learnt)
    classify(COMMON, "--steps 1 --test-share 0.9 --init frozen --out child")
    assert summary(Path("child"))["test_count"] == 36 - learnt
