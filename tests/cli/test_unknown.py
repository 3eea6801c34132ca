"""None of these, confidence that means what it says, and few labels that stay honest."""

import shutil

import numpy as np
import pytest
from browser import Browser
from helpers import (
    classify,
    inspect,
    refusal,
    rows_of,
    run,
    summary,
    weights_of,
    write_classes,
    write_rows,
    write_scenes,
)
from PIL import Image, ImageDraw

SMALL = "--model dinov2-small --image-size 56"


def draw(kind, number):
    random = np.random.default_rng([number, *kind.encode()])
    if kind == "noise":
        return Image.fromarray(random.integers(0, 256, (56, 56, 3), np.uint8))
    image = Image.new("RGB", (56, 56), tuple(random.integers(200, 256, 3)))
    pen, ink = ImageDraw.Draw(image), tuple(random.integers(0, 90, 3))
    for step in range(6):
        x, y = random.integers(0, 46, 2)
        at = 9 * step + x % 4
        if kind == "dots":
            pen.ellipse((x, y, x + 9, y + 9), ink)
        else:
            pen.line((at, 0, at, 56) if kind == "bars" else (0, at, 56, at + 20), ink, 3)
    return image


def write_kinds(folder, numbers, kinds=("dots", "bars", "slopes")):
    for kind in kinds:
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for number in numbers:
            draw(kind, number).save(folder / kind / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    flags = (
        "--data",
        write_kinds(folder / "data", range(30)),
        "--init",
        weights_of("dinov2-small"),
    )
    classify("--preset photos", SMALL, *flags, "--report --out", folder / "run")
    write_kinds(write_kinds(folder / "new", range(100, 120)), range(10), ["noise"])
    return folder / "run", folder / "new"


def test_junk_is_unknown_and_few_known_images_are(tmp_path, shapes):
    answers = inspect("predict", *shapes)
    junk = [one for one in answers if "/noise/" in one["image"]]
    known = [one for one in answers if one not in junk]
    assert len(junk) == 10 and all(one["unknown"] for one in junk)
    assert sum(one["unknown"] for one in known) <= 6
    assert all(f"/{one['top'][0]['class']}/" in one["image"] for one in known)
    inspect("predict", *shapes, "--out", tmp_path / "p.csv")
    for row, one in zip(rows_of(tmp_path / "p.csv"), answers, strict=True):
        assert (float(row["novelty"]), row["unknown"] == "true") == (one["novelty"], one["unknown"])


def test_the_rate_sets_how_many_are_flagged(shapes):
    flagged = [
        sum(one["unknown"] for one in inspect("predict", *shapes, "--rate", rate))
        for rate in (0, 0.05, 0.9)
    ]
    assert flagged[0] == 0 and flagged[1] < flagged[2]
    assert "at best" in run("inspect", "predict", *shapes, "--rate 0.0001").stderr
    for rate in ("5", "-0.1", "nan"):
        assert "0.05" in refusal("predict", *shapes, f"--rate={rate}", name="inspect", status=2)


def test_evaluate_counts_the_other_classes_that_are_caught(tmp_path, shapes):
    score = inspect("evaluate", shapes[0], "--data", shapes[1])
    assert score["count"] + score["left_out"] == 60 and score["accuracy"] == 100
    assert score["unknown"] | {"flagged": 0} == {
        "flagged": 0,
        "others": 10,
        "caught": 10,
        "other_classes": ["noise"],
        "auroc": 100,
    }
    alone = inspect("evaluate", shapes[0], "--data", write_kinds(tmp_path, range(4), ["noise"]))
    assert alone["unknown"]["caught"] == 4 and "accuracy" not in alone


def test_a_run_without_centres_predicts_and_says_how_to_add_them(tmp_path, shapes):
    old = shutil.copytree(shapes[0], tmp_path / "old")
    (old / "class-centers.safetensors").unlink()
    assert "parsimony-inspect calibrate" in run("inspect", "predict", old, shapes[1]).stderr
    assert set(inspect("predict", old, shapes[1])[0]) == {"image", "top"}
    assert "no class 'noise'" in refusal("evaluate", old, "--data", shapes[1], name="inspect")
    assert inspect("calibrate", old)["centers"] == 3
    assert inspect("predict", old, shapes[1]) == inspect("predict", *shapes)


def test_centres_follow_the_weights(tmp_path):
    data, folder = write_classes(tmp_path / "data", count=8), tmp_path / "run"
    classify("--batch 4 --steps 2 --data", data, "--out", folder)
    stale = (folder / "class-centers.safetensors").read_bytes()
    classify("--resume --steps 4 --out", folder)
    assert "novelty" in inspect("predict", folder, data)[0]
    (folder / "class-centers.safetensors").write_bytes(stale)
    assert "novelty" not in inspect("predict", folder, data)[0]


@pytest.mark.parametrize("frozen", [True, False])
def test_labels_at_random_give_no_confidence(tmp_path, frozen):
    data = write_scenes(tmp_path / "data", range(120))
    flags = ["--steps 150 --batch 24 --conv-std 0.1 --validation 0.4"]
    if frozen:
        flags = [SMALL, "--init", weights_of("dinov2-small")]
    classify(*flags, "--data", data, "--report --out", tmp_path / "run")
    assert summary(tmp_path / "run")["train_accuracy"] > 90
    answers = inspect("predict", tmp_path / "run", write_scenes(tmp_path / "new", range(200, 240)))
    assert np.mean([one["top"][0]["probability"] for one in answers]) < 0.45
    page = (tmp_path / "run/report.html").read_text()
    assert "were calibrated on" in page and "Reliability" in page and "handed to a person" in page


@pytest.fixture
def asked(tmp_path):
    photos = write_kinds(write_kinds(tmp_path / "photos", range(30)), range(8), ["noise"])
    flags = (SMALL, "--data", photos, "--init", weights_of("dinov2-small"))
    run("group", *flags, "--ask 24 --out", tmp_path / "groups")
    rows = rows_of(tmp_path / "groups/ask.csv")
    assert len(rows) == 24 and [row["asked"] for row in rows] == [""] * 20 + ["random"] * 4
    return flags, [row | {"label": row["path"].split("/")[0].replace("noise", "")} for row in rows]


def check_few_labels(tmp_path, flags, rows, labels):
    said = classify(
        "--preset few-labels", *flags, "--labels", labels, "--out", tmp_path / "run"
    ).stdout
    table = rows_of(tmp_path / "run/predictions.csv")
    unknown = {row["path"] for row in table if row["source"] == "unknown" and not row["label"]}
    assert unknown >= {f"noise/{i}.png" for i in range(8)} and len(unknown) <= 12
    assert all(row["path"].startswith(row["label"]) for row in table)
    assert all(
        one["unknown"] for one in inspect("predict", tmp_path / "run", tmp_path / "photos/noise")
    )
    estimate = summary(tmp_path / "run")["estimate"]
    assert estimate["count"] == sum(bool(row["asked"] and row["label"]) for row in rows)
    assert estimate["interval"][0] < 60 and "drawn at random" in said


def test_skipped_junk_stays_unknown_and_is_asked_about_next(tmp_path, asked):
    flags, rows = asked
    labels = write_rows(tmp_path / "labels.csv", rows)
    check_few_labels(tmp_path, flags, rows, labels)
    run("group", *flags, "--ask 1 --labels", labels, "--out", tmp_path / "next")
    assert rows_of(tmp_path / "next/ask.csv")[0]["path"].startswith("noise/")


def test_a_runs_guesses_and_doubts_do_not_become_labels(tmp_path, asked):
    flags, rows = asked
    check_few_labels(tmp_path, flags, rows, write_rows(tmp_path / "labels.csv", rows))
    first, photos = tmp_path / "run/predictions.csv", tmp_path / "photos"
    classify("--preset few-labels", *flags, "--labels", first, "--out", tmp_path / "again")
    sources = [
        {row["path"]: row["source"] for row in rows_of(table)}
        for table in (first, tmp_path / "again/predictions.csv")
    ]
    assert sources[0] == sources[1]

    answers = tmp_path / "answers.csv"
    run("inspect", "predict", tmp_path / "run", photos, "--out", answers)
    said = classify("--preset few-labels", *flags, "--labels", answers, "--out", tmp_path / "third")
    assert "being called unknown" in said.stderr and "holds a run's answers" in said.stderr
    table = rows_of(tmp_path / "third/predictions.csv")
    assert {row["source"] for row in table if row["path"].startswith("noise/")} == {"unknown"}


def test_an_estimate_shows_labels_that_the_images_do_not_bear_out(tmp_path, asked):
    flags, rows = asked
    rows = [row | {"label": f"other {i}"} if row["asked"] else row for i, row in enumerate(rows)]
    classify(
        "--preset few-labels",
        *flags,
        "--labels",
        write_rows(tmp_path / "labels.csv", rows),
        "--out",
        tmp_path / "run",
    )
    assert summary(tmp_path / "run")["estimate"]["accuracy"] == 0


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_saves_what_was_skipped_and_what_was_drawn(tmp_path, asked):
    flags, rows = asked
    browser = Browser(tmp_path / "profile")
    try:
        browser.open(tmp_path / "groups/index.html")
        for row in rows:
            browser.enter(row["label"])
        labels = browser.save()
    finally:
        browser.close()
    saved = {row["path"]: row["asked"] for row in rows_of(labels)}
    assert saved == {row["path"]: row["asked"] if row["label"] else "skipped" for row in rows}
    check_few_labels(tmp_path, flags, rows, labels)
