"""What people take away: --sort-into, features.npy and `similar`."""

import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import classify, inspect, limited, refusal, rows_of, run, write_classes, write_rows
from PIL import Image

GROUP = "--data photos --init ../../run"


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    data = write_classes(folder / "few", "abc", count=30, seed=1)
    classify("--steps 40 --batch 12 --conv-std 0.1 --data", data, "--out", folder / "run")


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch, weights):
    """Every class has a 0.png, a 1.png and so on."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return write_classes(Path("photos"), "abc", count=6)


def tree(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def by_folder(folder):
    return {one.name: sorted(tree(one).values()) for one in Path(folder).iterdir()}


def labelled(*labels):
    rows = [
        {"path": f"{name}/0.png", "label": label} for name, label in zip("abc", labels, strict=True)
    ]
    return "--labels", write_rows(Path("labels.csv"), rows)


def test_groups_become_folders_and_features_follow_groups_csv(photos):
    before = tree(photos)
    run("group", GROUP, "--groups 3 --sort-into sorted")
    assert sorted(by_folder("sorted").values()) == sorted(by_folder(photos).values())
    assert (
        sorted(by_folder("sorted")) == ["group-0", "group-1", "group-2"] and tree(photos) == before
    )

    features, rows = (
        np.load("photos-groups/features.npy"),
        rows_of(Path("photos-groups/groups.csv")),
    )
    unit = features / np.linalg.norm(features, axis=1, keepdims=True)
    cosines = {
        str(photos / row["path"]): one @ unit[7] for row, one in zip(rows, unit, strict=True)
    }
    found = inspect("similar", photos / rows[7]["path"], GROUP, "--top 6")
    assert features.dtype == np.float32 and found[0]["image"] == str(photos / rows[7]["path"])
    assert [one["similarity"] for one in found] == pytest.approx(
        sorted(cosines.values())[:-7:-1], abs=1e-5
    )
    assert all(one["similarity"] == pytest.approx(cosines[one["image"]], abs=1e-5) for one in found)


def test_a_users_features_npy_is_kept():
    Path("photos-groups").mkdir()
    np.save("photos-groups/features.npy", [1, 2])
    assert "kept as features-1.npy" in run("group", GROUP).stderr
    assert "kept as" not in run("group", GROUP).stderr
    assert list(np.load("photos-groups/features-1.npy")) == [1, 2]


def test_a_mistyped_file_is_not_searched_for_as_words():
    assert "gone.jpg" in refusal("similar gone.jpg", GROUP, name="inspect")


def test_namesakes_all_arrive_and_nothing_is_replaced(photos):
    Path("sorted/pets").mkdir(parents=True)
    Path("sorted/pets/0.png").write_text("mine")
    shutil.copy(photos / "a/1.png", photos / "1.png")
    flags = GROUP, *labelled("pets", "pets", "wild"), "--sort-into sorted"
    run("group", *flags)
    expected = [b"mine", *tree(photos / "a").values(), *tree(photos / "b").values()]
    assert by_folder("sorted")["pets"] == sorted([*expected, (photos / "1.png").read_bytes()])
    before = tree("sorted")
    assert before[Path("sorted/pets/0.png")] == b"mine"
    assert "19 were there already" in run("group", *flags).stderr
    message = refusal(GROUP, *labelled("pets", "wild", "wild"), "--sort-into sorted", name="group")
    assert "now belongs in wild/" in message and tree("sorted") == before


@pytest.mark.parametrize(
    "labels, folders",
    [
        (("../x", "/tmp/y", ".."), ("___x", "_tmp_y", "__")),
        (("a/b", "a_b", "Unknown"), ("a_b-2", "a_b", "Unknown-2")),
        (("é" * 200, "é" * 201, "ねこ"), ("é" * 115, "é" * 115 + "-2", "ねこ")),
    ],
)
def test_a_label_is_one_folder_inside_the_target(photos, labels, folders):
    run("group", GROUP, *labelled(*labels), "--sort-into out/sorted")
    assert by_folder("out/sorted") == {
        folder: by_folder(photos)[name] for name, folder in zip("abc", folders, strict=True)
    }
    assert [path.name for path in Path("out").iterdir()] == ["sorted"]


def test_junk_stays_unknown_when_the_command_is_repeated(photos):
    run("group", GROUP, "--ask 6")
    ask = Path("photos-groups/ask.csv")
    rows = [row | {"label": row["path"][0]} for row in rows_of(ask)]
    write_rows(ask, [rows[0] | {"label": ""}, *rows[1:]])
    for target in ("first", "second"):
        run("group", GROUP, "--labels", ask, "--sort-into", target)
    assert by_folder("first") == by_folder("second")
    assert (photos / rows[0]["path"]).read_bytes() in by_folder("first")["unknown"]


def test_predictions_and_a_disk_that_fills_up(photos):
    Image.effect_noise((300, 300), 200).save(photos / "z.png")
    flags = "predict ../../run photos --sort-into sorted"
    full = limited(resource.RLIMIT_FSIZE, 20000)
    assert "the same command goes on" in refusal(flags, name="inspect", preexec_fn=full)
    assert set(tree("sorted").values()) < set(tree(photos).values())
    expected = {}
    for one in inspect(flags):
        folder = "unknown" if one["unknown"] else one["top"][0]["class"]
        expected.setdefault(folder, []).append(Path(one["image"]).read_bytes())
    assert by_folder("sorted") == {name: sorted(files) for name, files in expected.items()}
    assert len(expected) == 4
    run("inspect", "predict ../../run photos/a/0.png photos/a/0.png --sort-into once")
    assert len(tree("once")) == 1


def test_targets_that_are_refused(photos):
    assert "lies in" in refusal(GROUP, "--sort-into photos/sorted", name="group", status=2)
    Path("file").touch()
    assert "not a folder" in refusal(GROUP, "--sort-into file", name="group")
    Path("elsewhere").mkdir()
    Path("sorted").mkdir()
    Path("sorted/group-0").symlink_to("../elsewhere")
    assert "in the way" in refusal(GROUP, "--sort-into sorted", name="group")
    assert not tree("elsewhere") and not tree("sorted")
