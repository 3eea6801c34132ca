"""A typed label stays with its image, and is never lost."""

import os
import random
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest
from browser import Browser
from helpers import (
    ROOT,
    classify,
    command,
    execute,
    refusal,
    rows_of,
    run,
    scene,
    swap,
    write_rows,
    write_scenes,
)
from stored_runs import GROUP

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
FLAGS = "--data photos --init ../../weights --threads 1 --out groups"
ASK = Path("groups/ask.csv")


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    classify(
        "--steps 0 --conv-std 0.1 --data",
        write_scenes(folder / "few", range(8)),
        "--out",
        folder / "weights",
    )


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch, weights):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return write_scenes(Path("photos"), range(40), ("north", "été"))


def group(*flags):
    return run(
        "group",
        FLAGS if "--data" not in str(flags) else FLAGS.removeprefix("--data photos"),
        *flags,
    ).stderr


def name_of(path):
    """A label that only those contents can have."""
    return f"sum {sum(Path('photos', path).read_bytes())}"


def answer():
    rows = [row | {"label": row["label"] or name_of(row["path"])} for row in rows_of(ASK)]
    write_rows(ASK, rows)
    return {row["label"] for row in rows}


def labels_in(table):
    rows = [row for row in rows_of(Path(table)) if row["label"]]
    assert all(row["label"] == name_of(row["path"]) for row in rows)
    return {row["label"] for row in rows}


def few_labels(table):
    classify(
        "--spread --freeze fc1 --test-share 0 --steps 1 --init ../../weights",
        "--data photos --labels",
        table,
        "--out few",
    )
    given = {
        row["path"]: row["label"]
        for row in rows_of(Path("few/predictions.csv"))
        if row["source"] == "given"
    }
    shutil.rmtree("few")
    return given


@pytest.mark.parametrize("columns", ["all", "path and label"])
def test_labels_follow_their_images(photos, columns):
    group("--ask 6")
    typed = answer()
    if columns != "all":
        write_rows(ASK, [{"path": row["path"], "label": row["label"]} for row in rows_of(ASK)])
    first, second, third = (photos / row["path"] for row in rows_of(ASK)[:3])
    swap(first, second)
    third.rename(photos / "moved.png")
    given = few_labels(shutil.copy(ASK, "elsewhere.csv") if columns == "all" else ASK)
    assert given == {path: name_of(path) for path in given} and set(given.values()) == typed
    group("--ask 2")
    assert labels_in(ASK) == typed


def test_labels_wait_while_other_images_have_their_names(photos):
    group("--ask 5")
    typed = answer()
    photos.rename("away")
    for path in Path("away").glob("*/*"):
        (photos / path.parent.name).mkdir(parents=True, exist_ok=True)
        scene(100 + int(path.stem)).save(photos / path.parent.name / path.name)
    assert "not the image that was labelled" in refusal("--dry-run --data photos --labels", ASK)
    assert "absent.csv has 5 labels" in group() and not labels_in(ASK)
    group("--data away")
    assert {row["label"] for row in rows_of(ASK)} == typed | {""} and not Path(
        "groups/absent.csv"
    ).exists()


def test_a_correction_and_notes_outlast_an_older_table():
    group("--ask 4")
    rows = [row | {"label": "cat", "my notes": f"=note {i}"} for i, row in enumerate(rows_of(ASK))]
    older = write_rows(Path("older.csv"), rows)
    write_rows(ASK, [rows[0] | {"label": "dog"}, rows[1] | {"label": ""}, *rows[2:]])
    for _ in range(2):
        assert "disagree: 'dog' in ask.csv, and 'cat' in older.csv" in group(
            "--ask 3 --labels", older
        )
        kept = {
            row["my notes"].lstrip("'"): row["label"] for row in rows_of(ASK) if row["my notes"]
        }
        assert kept == {"=note 0": "dog", "=note 1": "", "=note 2": "cat", "=note 3": "cat"}


def test_copies_cannot_have_two_labels(photos):
    group("--ask 2")
    first, second = rows_of(ASK)
    shutil.copy(photos / first["path"], photos / "copy.png")
    rows = [
        first | {"label": "a"},
        second | {"label": "b"},
        first | {"path": "copy.png", "label": "b"},
    ]
    assert "line 4: copy.png has two labels" in refusal(
        "--dry-run --data photos --labels", write_rows(Path("x.csv"), rows)
    )


def test_a_trip_through_excel():
    """It reads a file without a byte-order mark in the system's code page."""
    group("--ask 8")
    assert ASK.read_bytes().startswith(b"\xef\xbb\xbf") and "été/" in ASK.read_text()
    rows = [
        {"path": row["path"].encode().decode("cp1252"), "label": name_of(row["path"])}
        for row in rows_of(ASK)
    ]
    assert len(few_labels(write_rows(Path("garbled.csv"), rows, "utf-8-sig"))) == 8


def test_groups_csv_is_a_table_of_labels_and_edits_to_it_are_kept():
    group("--groups 3")
    assert set(few_labels("groups/groups.csv").values()) == {"0", "1", "2"}
    edited = Path("groups/groups.csv").read_text().replace(",0,", ",herons,")
    Path("groups/groups.csv").write_text(edited)
    assert "kept as groups-1.csv" in group("--groups 4")
    assert (
        "kept as" not in group("--groups 5") and Path("groups/groups-1.csv").read_text() == edited
    )


def test_the_cache_is_private_and_the_page_has_no_whole_path(tmp_path):
    (tmp_path / "cache/parsimony/features").mkdir(0o755, parents=True)
    run("group", FLAGS, umask=0o022)
    (file,) = (tmp_path / "cache/parsimony/features").iterdir()
    assert (stat.S_IMODE(file.stat().st_mode), stat.S_IMODE(file.parent.stat().st_mode)) == (
        0o600,
        0o700,
    )
    assert tmp_path.name not in Path("groups/index.html").read_text()


def disturb(draw, photos):
    files, fresh = sorted(photos.rglob("*.png")), draw.randrange(10**9)
    a, b = draw.sample(files, 2)
    other = draw.choice((photos, b.parent)) / f"{fresh}.png"
    draw.choice(
        (
            lambda: swap(a, b),
            lambda: a.rename(other),
            lambda: shutil.copy(a, other),
            lambda: scene(fresh).save(a),
            a.unlink,
            lambda: a.replace(b),
        )
    )()


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_and_kills(photos, seed):
    draw, typed = random.Random(seed), set()
    write_scenes(photos, range(40, 200), ("north", "été"))
    began = time.monotonic()
    group("--ask 4")
    usual = time.monotonic() - began
    for turn in range(4):
        typed |= answer()
        write_scenes(photos, range(1000 * (turn + 1), 1000 * (turn + 1) + 100), ("north", "été"))
        with subprocess.Popen(
            command("group", FLAGS, "--ask 4"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as running:
            for _ in range(draw.randrange(5, 30)):
                time.sleep(usual / 20)
                disturb(draw, photos)
            if draw.random() < 0.5:
                running.kill()
        group("--ask 4")
        run(
            "group",
            FLAGS.replace("groups", f"fresh{turn}"),
            env=os.environ | {"XDG_CACHE_HOME": str(Path(f"empty{turn}").resolve())},
        )
        for table in ("groups.csv", "duplicates.csv"):
            assert Path("groups", table).read_bytes() == Path(f"fresh{turn}", table).read_bytes()
        waiting = {
            row["label"] for path in Path("groups").glob("absent.csv") for row in rows_of(path)
        }
        assert labels_in(ASK) | waiting == typed
        assert not waiting & {name_of(path.relative_to(photos)) for path in photos.rglob("*.png")}


@pytest.fixture
def browser(tmp_path):
    opened = Browser(tmp_path / "browser")
    yield opened
    assert not opened.seen("Runtime.exceptionThrown")
    opened.close()


def saved(browser):
    browser.open(Path("groups/index.html").resolve())
    return rows_of(browser.save())


@needs_chromium
def test_the_page_keeps_what_was_typed(photos, browser):
    group("--ask 5")
    browser.open(Path("groups/index.html").resolve())
    asked = [row["path"] for row in rows_of(ASK)]
    for path in asked:
        browser.enter(name_of(path))
    typed = set(map(name_of, asked))
    swap(photos / asked[0], photos / asked[1])
    write_scenes(photos, range(40, 60), ("north", "été"))
    group("--ask 2")
    saved(browser)
    assert labels_in(browser.downloads / "labels.csv") == typed
    assert browser.value("document.querySelectorAll('[data-earlier]').length") >= 3

    write_scenes(Path("others"), range(100, 140), ("north", "été"))
    for path in list(Path("others").glob("*/*")):
        path.rename(path.with_stem(str(int(path.stem) - 100)))
    group("--data others")
    assert not saved(browser) and "not here: 5" in browser.value(
        "document.getElementById('status').textContent"
    )
    group()
    assert {row["label"] for row in saved(browser)} == typed


@needs_chromium
def test_group_names_outlast_another_grouping_and_disputes_keep_both(browser):
    group("--groups 3 --ask 3")
    browser.open(Path("groups/index.html").resolve())
    first, second = rows_of(ASK)[:2]
    browser.enter("kır", "ctrl")
    browser.value("!document.querySelectorAll('[data-image]')[1].focus()")
    browser.enter("kir")
    before = {row["path"]: row["label"] for row in saved(browser)}
    assert (before[first["path"]], before[second["path"]]) == ("kır", "kir") and len(before) > 3
    group("--groups 7")
    assert {row["path"]: row["label"] for row in saved(browser)} == before

    group("--labels", write_rows(Path("other.csv"), [second | {"label": "dog"}]))
    (row,) = (row for row in saved(browser) if row["other_label"])
    assert (row["path"], row["label"], row["other_label"]) == (second["path"], "dog", "kir")
    browser.value("!document.querySelectorAll('#disputes button')[1].click()")
    assert {row["path"]: row["label"] for row in saved(browser)} == before


@needs_chromium
def test_what_was_typed_on_a_page_of_7759272_is_kept(browser):
    execute(["tar", "-xf", ROOT / "tests/data/runs-of-7759272.tar.xz"])
    ASK.unlink()
    browser.open(Path("groups/index.html").resolve())
    browser.enter("whole group", "ctrl")
    browser.enter("alone")
    before = {row["path"]: row["label"] for row in rows_of(browser.save())}
    assert len(before) > 3 and len(set(before.values())) == 2
    for more in ("--groups 2", "--groups 5"):
        run("group", GROUP.replace("--groups 3", more))
    assert {row["path"]: row["label"] for row in saved(browser)} == before
