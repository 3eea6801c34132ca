"""What earlier releases wrote opens whole. Never make its archives in tests/data again."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, classify, execute, inspect, refusal, rows_of, run, summary
from PIL import Image
from stored_runs import GROUP, KINDS, folder_of, outputs, training

KINDS_KNOWN = {"fca1592": 2, "c7080dd": 4, "7759272": 6}


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: execute(["tar", "-xf", ROOT / "tests/data" / name])


@pytest.mark.parametrize(
    ("release", "kind"),
    [(r, kind) for r, count in KINDS_KNOWN.items() for kind in list(KINDS)[:count]],
)
def test_a_run_predicts_the_same_and_goes_on(unpack, release, kind):
    unpack(f"runs-of-{release}.tar.xz")
    expected = json.loads(Path("expected.json").read_text())[kind]
    moved = max(abs(a - b) for a, b in zip(expected["before"], expected["after"], strict=True))
    assert outputs(kind) == pytest.approx(expected["before"], abs=moved / 50)
    inspect("report", folder_of(kind))
    assert "pixels differ" not in run(*training(kind, expected["steps"])).stderr
    # A run that goes on is calibrated, which that release's was not.
    (folder_of(kind) / "class-centers.safetensors").unlink(missing_ok=kind == "autoencoder")
    assert outputs(kind) == pytest.approx(expected["after"], abs=moved / 50)
    assert inspect("table", kind)["groups"][0]["steps"] == expected["steps"]


def test_groups_keep_their_typed_labels(unpack):
    unpack("runs-of-7759272.tar.xz")
    groups, typed = (Path("groups", name).read_text() for name in ("groups.csv", "ask.csv"))
    run("group", GROUP)
    assert typed.count("café") == 3
    kept = {f"{row['path']},{row['label']}" for row in rows_of(Path("groups/ask.csv"))}
    assert set(typed.splitlines()[1:]) < kept
    assert re.findall(",.,", Path("groups/groups.csv").read_text()) == re.findall(",.,", groups)


def test_a_stored_run_still_reads_its_table_as_latin_1(unpack):
    unpack("runs-of-7759272.tar.xz")
    Path("few.csv").write_bytes(Path("few.csv").read_bytes().replace(b"label", b"label,caf\xe9"))
    assert "accuracy" in inspect("evaluate few-labels --data data --labels few.csv")
    run(*training("few-labels", 5))
    run(*training("frozen", 5))
    assert 'encoding = ""' in Path("frozen/config.toml").read_text()


def test_a_stored_run_still_skips_what_it_could_not_read(unpack):
    unpack("runs-of-7759272.tar.xz")
    config = Path("few-labels/config.toml")
    config.write_text(
        config.read_text().replace("skip-bad-images = false", "skip-bad-images = true")
    )
    shutil.copy(ROOT / "tests/data/turned.heic", "data/a")
    Image.new("RGB", (20000, 8)).save("data/b/panorama.png")
    for steps in (5, 6):
        classify("--out few-labels --resume --steps", steps)
        assert summary(Path("few-labels"))["guessed_count"] == 15


def test_a_run_keeps_classes_that_are_splits_today(unpack):
    """fca1592 wrote it. It has JPEGs with an orientation, and a Latin-1 name."""
    unpack("photographs-format-1.tar.gz")
    config, image = Path("run/config.toml"), Path(os.fsdecode(b"donn\xe9es/test_set/a/0.jpg"))
    config.write_bytes(re.sub(rb'data = "[^"]*/', b'data = "', config.read_bytes()))
    stored = summary(Path("run"))
    image.rename("aside")
    assert "other data" in refusal("report run", name="inspect")
    Path("aside").rename(image)
    for more in (1, 2):
        said = classify("--out run --resume --steps", stored["steps"] + more).stderr
        assert ("pixels differ" in said) == (more == 1) and "test_set, training_set" in said
        assert summary(Path("run"))["test_count"] == stored["test_count"]
    Image.new("RGB", (9, 9)).save(image)
    assert "other data" in refusal("report run", name="inspect")


def test_a_run_goes_on_with_the_right_pixels(unpack):
    """c7080dd misread three of its files, and took the folder `test` for a class."""
    unpack("c7080dd-misread-run.tar.gz")
    resume = "--data data --out run --resume --steps 3"
    unreadable = re.search(r"(\S+\.tif\w*): .*3 bands", refusal(resume))[1]
    Image.new("RGB", (9, 9)).save(unreadable)
    assert "pixels differ" in classify(resume).stderr
    assert len(inspect("evaluate run --split train")["classes"]) == 4
