"""Tables of labels, unbalanced classes, and sets without test images."""

import csv
import shutil
import unicodedata

import numpy as np
import pytest
from helpers import (
    checkpoint,
    classify,
    coloured_images,
    fingerprint,
    inspect,
    refusal,
    run,
    summary,
    untrained,
    write_classes,
)
from PIL import Image

QUICK = "--image-size 16 --batch 12 --conv-std 0.1"
ROWS = [(f"{name}/{i}.png", name) for name in ("café", "dog") for i in range(5)]
PLAIN = "path,label\n" + "".join(f"{path},{label}\n" for path, label in ROWS)


@pytest.fixture(scope="module")
def pets(tmp_path_factory):
    data = write_classes(tmp_path_factory.mktemp("pets") / "data", ("café", "dog"))
    return data, fingerprint(data, data.parent / "run")


def table(folder, text):
    (folder / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "labels.csv"


AS_SAVED = {
    "plain": PLAIN,
    "semicolons and a mark": "\ufeff" + PLAIN.replace(",", ";").replace("\n", "\r\n"),
    "unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "carriage returns": PLAIN.replace("\n", "\r"),
    "decomposed": unicodedata.normalize("NFD", PLAIN).replace(",cafe\u0301", ",café"),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in PLAIN.splitlines()),
    "columns": "Note,LABEL,File Name\n"
    + "".join(f'"a, b\nc",{label},{path}\n' for path, label in reversed(ROWS)),
    "title and blanks": "sep=,\nMy pets,\n" + PLAIN.replace("\n", "\n,\n\n").rstrip(),
    "backslashes": PLAIN.replace("/", "\\"),
    "no suffix": PLAIN.replace(".png", ""),
    "repeats": PLAIN + PLAIN.replace(".png", ".PNG"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_as_it_is_saved(tmp_path, pets, form):
    labels = table(tmp_path, AS_SAVED[form])
    assert fingerprint(pets[0], tmp_path / "run", "--labels", labels) == pets[1]


def test_a_table_that_is_not_unicode_needs_its_encoding(tmp_path, pets):
    labels = table(tmp_path, "path,label\ndog/0,пёс\ndog/1,пёс\ndog/2,кот\n".encode("cp1251"))
    assert "--encoding" in refusal("--dry-run --data", pets[0], "--labels", labels)
    found = fingerprint(pets[0], tmp_path / "run", "--encoding windows-1251 --labels", labels)
    assert sorted(found[1]) == ["кот", "пёс"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "dog/9.png,dog\n", "line 12: 'dog/9.png' names no file"),
        (
            PLAIN + "\ndog/0,café\n",
            "line 13: dog/0 has two labels: 'café' here, and 'dog' on line 7",
        ),
        (
            PLAIN.replace("4.png,dog", "4.png,Dog"),
            "line 11: the label 'Dog' differs only in case or spaces from 'dog' on line 7",
        ),
        (PLAIN.replace("4.png,dog", "4.png,d og"), "line 11: the label 'd og' differs"),
        (PLAIN.replace("dog/4", "4"), "line 11: '4.png' could be"),
        (PLAIN.replace("4.png,dog", "4.png,dog, small"), "line 11: has 3 cells"),
        (PLAIN.replace("3.png,dog", '3.png,"dog'), "line 10: a quote is never closed"),
        ("a,b\nx,y\n", "one column 'path' and one 'label'"),
        (PLAIN.replace(",café", ","), "has only the label 'dog'"),
        ("path,label\n", "has no labels"),
    ],
    ids=range(10),
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, pets, text, message):
    said = refusal("--data", pets[0], "--labels", table(tmp_path, text), "--out", tmp_path / "run")
    assert "labels.csv: " in said and message in said and not (tmp_path / "run").exists()


def test_images_without_a_label_are_counted_and_padding_is_named(tmp_path, pets):
    text = (
        PLAIN.replace("dog/4.png,dog\n", "")
        .replace("3.png,dog", "3.png,")
        .replace("2.png,dog", "2.png,dog ")
    )
    said = classify("--dry-run --data", pets[0], "--labels", table(tmp_path, text)).stderr
    assert "having no label in the table: 2 images" in said and "'dog ' on line 9" in said


def test_a_table_keeps_its_folders_splits(tmp_path):
    write_classes(tmp_path, ("train", "test"), 4)
    rows = "".join(f"{split}/{i},{'xy'[i % 2]}\n" for split in ("train", "test") for i in range(4))
    assert (
        "4 training and 4 test"
        in classify("--dry-run --labels", table(tmp_path, "id,class\n" + rows)).stderr
    )


def test_our_own_tables_are_valid_input(tmp_path):
    names = ("'=1", "=1", "@a", "Cat", "cat", "cat ", 'x,"y";')
    data = write_classes(tmp_path / "-data", names)
    classify(QUICK, "--steps 80 --test-share 0 --data", data, "--out", tmp_path / "run")
    commands = [
        "predict run --top 3 --out predicted.csv -- -data",
        "assign run --out assigned.csv",
        "features run --data ./-data --out x.npy",
    ]
    for command in commands:
        run("inspect", command, cwd=tmp_path)
    other = write_classes(tmp_path / "other", names, seed=1)
    classify(QUICK, "--steps 80 --test-share 0 --data", other, "--out", tmp_path / "judge")
    for name in ("predicted.csv", "assigned.csv", "x.rows.csv"):
        score = inspect("evaluate", tmp_path / "judge", "--labels", tmp_path / name)
        assert (score["accuracy"], score["count"], tuple(score["classes"])) == (100, 35, names)
    assert fingerprint(
        data, tmp_path / "again", "--labels", tmp_path / "assigned.csv"
    ) == fingerprint(data, tmp_path / "folders")
    first = next(csv.DictReader((tmp_path / "predicted.csv").open()))
    assert (
        first["path"].startswith("./-data/")
        and len({first[key] for key in ("class", "class_2", "class_3")}) == 3
    )


def test_a_run_on_a_table_notices_a_changed_label(tmp_path, pets):
    classify(
        "--steps 1 --report --data",
        pets[0],
        "--labels",
        table(tmp_path, PLAIN),
        "--out",
        tmp_path / "run",
    )
    assert inspect("assign", tmp_path / "run", "--out", tmp_path / "a.csv")["count"] == 10
    table(tmp_path, PLAIN.replace("4.png,dog", "4.png,café"))
    assert "other data" in refusal("--resume --steps 2 --out", tmp_path / "run")


@pytest.fixture(scope="module")
def skewed(tmp_path_factory):
    data = write_classes(tmp_path_factory.mktemp("skewed"), "abc", 50)
    for path in data.glob("[bc]/??.png"):
        path.unlink()
    return data


def test_the_balanced_accuracy_leads_on_a_skewed_set(tmp_path, skewed):
    # Without convolutions the network can only learn the commonest class.
    flags = ("--image-size 16 --conv-std 0 --data", skewed)
    init = untrained(tmp_path / "start", *flags)
    result = classify(*flags, *init, "--steps 30 --freeze conv3 --report --out", tmp_path)
    assert "--balance draws them equally" in result.stderr
    assert result.stdout.index("test balanced accuracy: 33.33%") < result.stdout.index(
        "test accuracy: 71.43%"
    )
    assert summary(tmp_path)["balanced_accuracy"] == pytest.approx(100 / 3)
    assert summary(tmp_path)["test_accuracy_interval"] == pytest.approx([45.35, 88.28], abs=0.01)
    assert inspect("evaluate", tmp_path)["balanced_accuracy"] == pytest.approx(100 / 3)
    assert (
        "is 33.33% on the test images, and is the one to go by"
        in (tmp_path / "report.html").read_text()
    )
    assert "33.33" in run("inspect", "table", tmp_path).stdout


def test_balance_draws_classes_equally_and_resumes(tmp_path, skewed):
    flags = ("--image-size 128 --batch 6 --conv-std 0 --balance --data", skewed)
    flags = (*flags, *untrained(tmp_path / "start", *flags), "--freeze conv3 --out")
    classify("--steps 7 --log-every 1", *flags, tmp_path / "whole")
    for steps in (3, 7):
        classify(
            "--image-memory 1 --resume --log-every 1 --steps", steps, *flags, tmp_path / "streamed"
        )
    logs = [(tmp_path / name / "metrics.jsonl").read_text() for name in ("whole", "streamed")]
    assert logs[0] == logs[1] and logs[0].count('"accuracy":33.33') == 7
    assert np.array_equal(
        *(checkpoint(tmp_path / name)["fc2.bias"] for name in ("whole", "streamed"))
    )


def test_scarce_classes_get_a_frozen_network_and_a_margin(tmp_path, skewed):
    def config_of(name, *flags):
        classify(
            "--preset photos --image-size 8 --batch 6 --resume --data",
            skewed,
            "--out",
            tmp_path / name,
            *flags,
        )
        return (tmp_path / name / "config.toml").read_text()

    config_of("start", "--no-pretrained --steps 0")
    flags = ("--balance --init", tmp_path / "start/checkpoint.safetensors", "--steps")
    for steps in (2, 3):
        assert 'freeze = "avgpool"' in config_of("scarce", *flags, steps)
    assert 'freeze = ""' in config_of("chosen", *flags, "0 --lr 0.1")

    # With no features, the biases settle where they make up for the margin.
    words = "--image-size 8 --batch 6 --steps 300 --lr 0.1 --conv-std 0 --freeze fc1 --balance"
    init = untrained(tmp_path / "zero", "--image-size 8 --conv-std 0 --data", skewed)
    classify(words, *init, "--rare-margin 0.5 --data", skewed, "--out", tmp_path / "blind")
    bias = checkpoint(tmp_path / "blind")["fc2.bias"]
    assert bias[1:] - bias[0] == pytest.approx([0.5 * np.log(5)] * 2, abs=1e-3)


def test_the_test_share(tmp_path):
    many, single = (
        write_classes(tmp_path / "many", count=10),
        write_classes(tmp_path / "single", count=1),
    )
    assert "10 training and 10 test" in classify("--dry-run --test-share 0.5 --data", many).stderr
    assert "--test-share 0" in refusal("--dry-run --data", single)
    flags = "--preset photos --no-pretrained --model resnet20 --image-size 12 --epochs 2"
    flags += " --batch 2 --test-share 0"
    classify(flags, "--report --data", single, "--out", tmp_path / "run")
    assert summary(tmp_path / "run")["train_count"] == 2 and "test_accuracy" not in summary(
        tmp_path / "run"
    )
    assert (tmp_path / "run" / "report.html").exists() and inspect("table", tmp_path / "run")[
        "groups"
    ]
    assert "no test images" in refusal("evaluate", tmp_path / "run", name="inspect")


def test_the_report_finds_a_wrong_training_label(tmp_path):
    data = write_classes(tmp_path / "data", "abc", 12)
    Image.fromarray(coloured_images([2], 16, 9)[0]).save(data / "a" / "stray.png")
    classify(QUICK, "--steps 300 --test-share 0 --report --data", data, "--out", tmp_path / "run")
    section = (tmp_path / "run" / "report.html").read_text().split("Training labels to check")[1]
    assert "a/stray.png" in section.split("</div>")[0]


def test_a_test_folder_beside_the_classes(tmp_path):
    write_classes(write_classes(tmp_path / "data", "ab") / "test", "ab", 3, seed=1)
    said = classify("--dry-run --data", tmp_path / "data").stderr
    assert "10 training and 6 test images of 32 x 32, 2 classes" in said
    flat = write_classes(tmp_path / "flat", ("a", "b", "test"))
    assert "could be held-out images or a class" in refusal("--dry-run --data", flat)


def test_names_as_macos_saves_them(tmp_path):
    decomposed = unicodedata.normalize("NFD", "café")
    write_classes(tmp_path / "data/train", ("café", "dog"))
    write_classes(tmp_path / "data/test", (decomposed, "dog"))
    assert fingerprint(tmp_path / "data", tmp_path / "run")[1] == ["café", "dog"]
    assert (
        inspect(
            "evaluate",
            tmp_path / "run",
            "--data",
            shutil.copytree(tmp_path / "data/test", tmp_path / "new"),
        )["count"]
        == 10
    )
