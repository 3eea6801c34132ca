"""The tables that other programs write give the same data as class folders do."""

import json
import shutil

import pytest
from helpers import classify, fingerprint, inspect, refusal, summary, write_scenes

NAMES = ("north", "south 1")
ROWS = [(f"{name}/{i}.png", name) for name in NAMES for i in range(4)]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """Each file's name is in both folders."""
    data = write_scenes(tmp_path_factory.mktemp("places") / "data", range(8), NAMES)
    for path in sorted(data.glob("*/*")):
        path.rename(path.with_stem(str(int(path.stem) // 2)))
    return data, fingerprint(data, data.parent / "run")


def lines(heading, row):
    return heading + "".join(f"{row(i, path, label)}\n" for i, (path, label) in enumerate(ROWS))


def quoted(path):
    return path.replace(" ", "%20")


WRITTEN = {
    "id and breed": lines("id,breed\n", lambda i, path, label: f"{path[:-4]},{label}"),
    "any two columns": lines("Art;Foto\n", lambda i, path, label: f"{label};{path}"),
    "no heading": lines("", lambda i, path, label: f"{path},{label}"),
    "pandas' index": lines(",img,place\n", lambda i, path, label: f"{i},{path},{label}"),
    "an id that is no file": lines(
        "id,photo,label\n", lambda i, path, label: f"{90 + i},{path},{label}"
    ),
    "windows": lines(
        "path,label\n",
        lambda i, path, label: f"C:/Users/someone/photos/{path},{label}".replace("/", "\\"),
    ),
    "label studio": lines(
        "annotation_id,annotator,choice,id,image\n",
        lambda i, path, label: f"{i},1,{label},{i},/data/upload/3/{quoted(path)}",
    ),
    "label studio's marks": lines(
        "choice,image\n",
        lambda i, path, label: f"{label},/data/upload/3/{quoted(path).replace('/', '/0a1b2c3d-')}",
    ),
    "local files": lines(
        "choice,image\n", lambda i, path, label: f"{label},/data/local-files/?d={quoted(path)}"
    ),
    "roboflow": lines(
        "filename, Unlabeled, north, south 1\n",
        lambda i, path, label: f"{path}, 0, {int(i < 4)}, {int(i >= 4)}",
    ),
}


def table(folder, text, name="labels.csv"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("form", WRITTEN)
def test_a_table_of_another_program(tmp_path, places, form):
    assert (
        fingerprint(places[0], tmp_path / "run", "--labels", table(tmp_path, WRITTEN[form]))
        == places[1]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WRITTEN["roboflow"] + "north/0.png, 0, 1, 1\n", "line 10: has a 1 under both"),
        ("path,label\nD:\\east\\1.png,x\n", "could be"),
        (
            lines("file,place,weather\n", lambda i, path, label: f"{path},{label},wet"),
            "which of its columns",
        ),
    ],
    ids=range(3),
)
def test_an_unclear_table_is_refused(tmp_path, places, text, message):
    assert message in refusal("--dry-run --data", places[0], "--labels", table(tmp_path, text))


@pytest.mark.parametrize("start", ["", "./", "C:/photos/", "/data/upload/3/"])
@pytest.mark.parametrize("gone", ["1.png", "b/2.png", "c/1.png"])
def test_a_missing_file_passes_no_label_to_a_namesake(tmp_path, start, gone):
    write_scenes(tmp_path / "data", [0, 2], ["."])
    write_scenes(tmp_path / "data", [1, 3], ["b"])
    labels = table(tmp_path, f"path,label\n{start}0.png,x\n{start}b/3.png,y\n{start}{gone},y\n")
    said = refusal("--dry-run --data", tmp_path / "data", "--labels", labels)
    assert f"line 4: '{start}{gone}' names no file" in said and "line 3" not in said


def test_numbers_and_gaps_as_pandas_and_excel_write_them(tmp_path, places):
    labels = ("1", "1.0", "1.0", "NaN", "2.0", "2.0", "#SPILL!", "#N/A")
    path = table(tmp_path, lines("path,label\n", lambda i, path, _: f"{path},{labels[i]}"))
    assert fingerprint(places[0], tmp_path / "run", "--labels", path)[1] == ["1", "2"]
    other = table(
        tmp_path, lines("path,label\n", lambda i, path, _: f"{path},{1 + i // 4}.0"), "other.csv"
    )
    assert list(
        inspect("evaluate", tmp_path / "run", "--data", places[0], "--labels", other)["classes"]
    ) == ["1", "2"]


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl", "_classes.csv"])
def test_a_table_for_each_split(tmp_path, name):
    data, tables = tmp_path / "data", []
    for split, first, count in (("train", 0, 8), ("valid", 10, 2), ("test", 20, 4)):
        files = sorted(write_scenes(data, range(first, first + count), [split]).glob(f"{split}/*"))
        rows = [
            (path.rename(path.with_stem(str(i))).name, "xy"[i % 2]) for i, path in enumerate(files)
        ]
        text = {
            "metadata.csv": "file_name,label\n"
            + "".join(f"{file},{label}\n" for file, label in rows),
            "metadata.jsonl": "".join(
                json.dumps({"file_name": file, "label": label}) + "\n" for file, label in rows
            ),
            "_classes.csv": "filename,x,y\n"
            + "".join(f"{file},{int(label == 'x')},{int(label == 'y')}\n" for file, label in rows),
        }[name]
        tables += ["--labels", table(data / split, text, name)]
    for out, flags in (("found", ("--data", data)), ("given", tables)):
        classify(*flags, "--steps 1 --out", tmp_path / out)
        classify("--resume --steps 2 --out", tmp_path / out)
        assert [
            summary(tmp_path / out)[f"{split}_count"] for split in ("train", "validation", "test")
        ] == [8, 2, 4]
        assert inspect("evaluate", tmp_path / out, "--data", data)["count"] == 4


def test_captions_beside_class_folders_are_no_labels(tmp_path, places):
    data = shutil.copytree(places[0], tmp_path / "data")
    table(
        data, lines("file_name,text\n", lambda i, path, _: f"{path},photograph {i}"), "metadata.csv"
    )
    assert fingerprint(data, tmp_path / "run") == places[1]
