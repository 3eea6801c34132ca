"""Names in place of labels, and search by words."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    classify,
    inspect,
    refusal,
    rows_of,
    run,
    siglip_folder,
    summary,
    swap,
    weights_of,
    write_rows,
)
from PIL import Image, ImageDraw

COLOURS = {"red circle": "red", "blue square": "blue"}
GROUP = "--data photos --image-size 56"


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """A folder with photos/, and what --names made of it."""
    siglip_folder(), weights_of("dinov2-small")
    folder, random = tmp_path_factory.mktemp("named"), np.random.default_rng(0)
    (folder / "photos").mkdir()
    for i in range(12):
        for name, colour in COLOURS.items():
            image, corner = Image.new("RGB", (240, 240), "white"), random.integers(10, 90, 2)
            draw = ImageDraw.Draw(image)
            (draw.ellipse if "circle" in name else draw.rectangle)(
                [*corner, *(corner + random.integers(80, 140))], colour
            )
            image.save(folder / f"photos/{colour}_{i}.png")
    for i in range(3):
        Image.fromarray(random.integers(0, 256, (224, 224, 3), np.uint8)).save(
            folder / f"photos/noise_{i}.png"
        )
    (folder / "names.txt").write_text(
        "circle, red\r\n\r\nквадрат=blue square\r\nhéron\r\nhéron\r\n", "utf-16"
    )
    run("group", GROUP, "--names names.txt --sort-into sorted", cwd=folder)
    return folder


def test_the_whole_job(named):
    truth = {"red": "circle, red", "blue": "квадрат", "noise": ""}
    rows = rows_of(named / "photos-groups/named.csv")
    assert list(rows[0])[:4] == ["path", "label", "confidence", "unknown"] and len(rows) == 27
    for row in rows:
        assert row["label"] == truth[row["path"].split("_")[0]] and float(row["confidence"]) < 1
        assert row["unknown"] == ("false" if row["label"] else "true")
        assert (named / "sorted" / (row["label"] or "unknown") / row["path"]).exists()
    assert not (named / "sorted/héron").exists()


def test_guesses_train_but_are_never_scored(named, tmp_path):
    table = named / "photos-groups/named.csv"
    data = "--data", named / "photos", "--labels"
    classify("--steps 2 --validation 0.2", *data, table, "--out", tmp_path / "run")
    scores = summary(tmp_path / "run")
    assert scores["train_count"] == 24 and not [key for key in scores if "accuracy" in key]
    assert "accuracy" not in (tmp_path / "run/metrics.jsonl").read_text()
    run("inspect", "report", tmp_path / "run")
    report = (tmp_path / "run/report.html").read_text()
    assert "guesses from names" in report and "replaced by its nearest centre" not in report
    for score in ("evaluate", "nmi"):
        assert "all guesses" in refusal(score, tmp_path / "run", "--split train", name="inspect")
    assert inspect("table", tmp_path / "run")["groups"][0]["train_mean"] is None

    classify("--steps 0 --data", named / "sorted", "--out", tmp_path / "other")
    scoring = "evaluate", tmp_path / "other", *data
    rounded = [row | {"confidence": "1.0"} for row in rows_of(table)]
    trimmed = [dict(list(row.items())[:4]) for row in rounded]
    blanked = [row | {"source": ""} for row in rounded]
    for rows in (rounded, trimmed, blanked):
        edited = write_rows(tmp_path / "edited.csv", rows)
        assert "only guesses" in refusal(*scoring, edited, name="inspect")

    classify("--preset few-labels --image-size 56", *data, table, "--out", tmp_path / "few")
    assert "given" not in {row["source"] for row in rows_of(tmp_path / "few/predictions.csv")}


def test_only_typed_and_checked_rows_are_true(named, tmp_path):
    photos, out = shutil.copytree(named / "photos", tmp_path / "photos"), tmp_path / "run"
    rows = rows_of(named / "photos-groups/named.csv")
    for row in rows:
        if row["path"] in ("red_0.png", "blue_0.png"):
            row["source"] = "given"
    typed = [
        {"path": "red_1.png", "label": "квадрат", "asked": ""},
        {"path": "red_2.png", "label": "", "asked": "skipped"},
    ]
    tables = (
        "--labels",
        write_rows(tmp_path / "checked.csv", rows),
        "--labels",
        write_rows(tmp_path / "typed.csv", typed),
    )
    classify("--steps 2 --data", photos, *tables, "--out", out)
    scores = summary(out)
    assert (scores["train_count"], scores["train_scored_on"]) == (23, 3)

    inspect("features", out, "--out", tmp_path / "f.npy")
    inspect("assign", out, "-k 2 --out", tmp_path / "a.csv")
    for table in ("f.rows.csv", "a.csv"):
        labels = {
            Path(row["path"]).stem: row["label"]
            for row in rows_of(tmp_path / table)
            if row["label"]
        }
        assert labels == {"red_0": "circle, red", "red_1": "квадрат", "blue_0": "квадрат"}

    here = inspect("evaluate", out, "--split train")
    moved = inspect(
        "evaluate", out, "--split train --data", photos.rename(tmp_path / "moved"), *tables
    )
    for again in (here, moved):
        assert (again["count"], again["accuracy"]) == (3, pytest.approx(scores["train_accuracy"]))


def test_a_class_that_has_labels_and_no_name_outranks_old_guesses(named, tmp_path):
    old = [row | {"label": "red circle"} for row in rows_of(named / "photos-groups/named.csv")]
    typed = [
        {"path": "blue_0.png", "label": "blue square"},
        {"path": "noise_0.png", "label": "шум"},
    ]
    tables = (
        "--labels",
        write_rows(tmp_path / "old.csv", old),
        "--labels",
        write_rows(tmp_path / "typed.csv", typed),
    )
    said = run(
        "group", GROUP, "--names", Path("red circle"), *tables, "--out", tmp_path / "out", cwd=named
    ).stderr
    assert "'шум=grey heron'" in said
    for row in rows_of(tmp_path / "out/named.csv"):
        if not row["path"].startswith("noise"):
            assert row["label"].split()[0] == row["path"].split("_")[0]


def test_a_typed_label_wins_and_a_correction_is_followed(named, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(named / "photos", "photos")
    typed = write_rows(Path("labels.csv"), [{"path": "red_0.png", "label": "Blue Square"}])
    run("group", GROUP, "--names", Path("red circle,blue square,"), "--labels", typed)
    rows = {row["path"]: row for row in rows_of(Path("photos-groups/named.csv"))}
    assert (rows["red_0.png"]["label"], float(rows["red_0.png"]["confidence"])) == (
        "Blue Square",
        1,
    )
    assert {row["label"] for row in rows.values()} == {"Blue Square", "red circle", ""}

    assert "give --names again" in refusal(
        GROUP, "--sort-into sorted --labels", typed, name="group", status=2
    )

    rows["red_1.png"]["label"], rows["red_2.png"]["label"] = "mine", ""
    swap(Path("photos/red_3.png"), Path("photos/blue_3.png"))
    edited = write_rows(
        Path("edited.csv"), [row for row in rows.values() if row["path"] != "blue_4.png"]
    )
    rows["red_3.png"], rows["blue_3.png"] = rows["blue_3.png"], rows["red_3.png"]
    run("group", GROUP, "--sort-into sorted --labels", edited)
    assert {path.name: path.parent.name for path in Path("sorted").glob("*/*")} == {
        path: row["label"] or "unknown" for path, row in rows.items()
    }


@pytest.mark.parametrize(
    ("names", "reason"),
    [
        ("heron,цапля", "'цапля=grey heron'"),
        (",,", "no names"),
        ("heron,?!", "no letters"),
        ("C++,C", "reads both"),
        ("1=heron,1.0=stork", "for one label"),
        ("heron,Unknown", "cannot be a label"),
        ("heron;stork", "plain commas"),
        ("heron stork", "put commas"),
    ],
)
def test_names_that_cannot_be_used(tmp_path, names, reason):
    assert reason in refusal("--data . --names", names, name="group", status=2, cwd=tmp_path)


def test_a_missing_file_of_names_is_no_name(tmp_path):
    assert "gone.txt" in refusal("--data . --names gone.txt", name="group", cwd=tmp_path)


def test_search_by_words_agrees_with_transformers(named, tmp_path):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    sentencepiece = pytest.importorskip("sentencepiece")
    for name in ("noise_0", "red_0", "blue_0"):
        shutil.copy(named / f"photos/{name}.png", tmp_path)
    found = inspect(
        "similar", Path("A RED circle, or café-logo!"), "--precision fp32 --data", tmp_path
    )
    assert Path(found[0]["image"]).stem == "red_0"

    theirs = transformers.SiglipModel.from_pretrained(
        siglip_folder(), config=transformers.SiglipConfig()
    )
    pieces = sentencepiece.SentencePieceProcessor(str(siglip_folder() / "spiece.model"))
    ids = (pieces.encode("a red circle or café logo") + [1] * 64)[:64]
    pixels = np.stack([Image.open(one["image"]).resize((224, 224)) for one in found])
    with torch.no_grad():
        both = theirs(torch.tensor([ids]), torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1)
    cosines = (both.image_embeds @ both.text_embeds[0]).tolist()
    assert [one["similarity"] for one in found] == pytest.approx(cosines, abs=2e-6)
