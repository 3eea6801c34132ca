"""`import parsimony` on images, against the programs, and the wheel that holds both."""

import io
import os
import pickle
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import (
    BIN,
    ROOT,
    classify,
    execute,
    inspect,
    rows_of,
    run,
    siglip_folder,
    weights_of,
    write_classes,
    write_rows,
)
from PIL import Image, ImageDraw
from wheel import SITE, WHEELS, environment_with_wheel, imported_wheel

NAMES = ("cat", "dog", "élan")


@pytest.fixture(scope="module")
def parsimony():
    return imported_wheel()


@pytest.fixture(scope="module")
def photos(parsimony, tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("python") / "photos", NAMES, count=12, side=32)


@pytest.fixture(scope="module")
def mine(photos):
    """A run, which also serves as the network whose features are taken."""
    classify("--data", photos, "--steps 20 --batch 8 --out", photos.parent / "run")
    return photos.parent / "run"


def test_group_and_embed_equal_the_program(parsimony, photos, mine, tmp_path):
    theirs = tmp_path / "theirs"
    run("group", "--groups 3 --ask 6 --seed 5 --data", photos, "--init", mine, "--out", theirs)
    found = parsimony.group(photos, 3, ask=6, seed=5, init=mine, out=tmp_path / "ours")
    for table in "groups.csv", "ask.csv":
        assert rows_of(tmp_path / "ours" / table) == rows_of(theirs / table)
    rows = rows_of(theirs / "groups.csv")
    assert dict(zip(found.paths, found.labels, strict=True)) == {
        str(photos / row["path"]): int(row["group"]) for row in rows
    }
    asked = {str(photos / row["path"]) for row in rows_of(theirs / "ask.csv")}
    assert {found.paths[i] for i in found.ask} == asked
    assert os.path.exists(found.page) and found.classes == [None] * 36
    assert len({os.path.dirname(path) for path in found.members(0)}) == 1

    features = parsimony.embed(found.paths, mine)
    assert (features == np.load(theirs / "features.npy")).all()
    assert features.dtype == np.float32 and (features == found.features).all()
    assert (parsimony.embed([found.paths[i] for i in (7, 2, 7)], mine) == features[[7, 2, 7]]).all()
    order = [found.paths.index(path) for path in parsimony.image_paths(photos)]
    assert (parsimony.embed(photos, mine) == features[order]).all()
    assert (pickle.loads(pickle.dumps(found)).labels == found.labels).all()


def test_labels_are_spread_and_sorted(parsimony, photos, mine, tmp_path):
    given = [{"path": f"{name}/{i}.png", "label": name} for name in NAMES for i in range(3)]
    table = write_rows(tmp_path / "labels.csv", given)
    found = parsimony.group(photos, labels=table, sort_into=tmp_path / "sorted", init=mine)
    assert found.classes == [os.path.basename(os.path.dirname(path)) for path in found.paths]
    assert [len(os.listdir(tmp_path / "sorted" / name)) for name in NAMES] == [12] * 3
    assert found.page is None and not photos.with_name("photos-groups").exists()


def test_predict_equals_the_program(parsimony, photos, mine, tmp_path):
    model = pickle.loads(pickle.dumps(parsimony.load(mine)))
    expected = inspect("predict", mine, photos)
    with ThreadPoolExecutor(3) as pool:
        answers = pool.map(model.predict, [photos, str(photos), parsimony.image_paths(photos)])
    assert list(answers) == [expected] * 3 and len(expected) == 36
    ours = model.predict(photos.glob("cat/1.png"), top=2, rate=0.5, out=tmp_path / "one.csv")
    assert ours == inspect("predict", mine, photos / "cat/1.png", "--top 2 --rate 0.5")
    assert len(rows_of(tmp_path / "one.csv")) == 1 and model.predict([]) == []


def test_similar_equals_the_program(parsimony, photos, mine):
    query = photos / "dog/3.png"
    matches = parsimony.similar(photos, query, top=4, init=mine)
    assert matches == inspect("similar", query, "--top 4 --data", photos, "--init", mine)
    assert len(matches) == 4 and matches[0]["image"] == str(query)


def test_defects_equal_the_program(parsimony, photos, tmp_path):
    weights = weights_of("dinov2-small")
    run("defects", "--image-size 28 --init", weights, "--data", photos / "cat", "--out", tmp_path)
    model = parsimony.load(tmp_path)
    verdicts = model.predict(photos / "dog")
    assert verdicts == inspect("predict", tmp_path, photos / "dog") and verdicts[0]["defective"]
    with pytest.raises(ValueError, match="top is for classifiers"):
        model.predict(photos, top=2)


def test_odd_and_unreadable_files(parsimony, photos, mine, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    latin = (folder / "cat/0.png").rename(folder / os.fsdecode(b"caf\xe9.png"))
    assert parsimony.embed(latin, mine).shape[0] == 1
    (folder / "broken.png").write_bytes(b"not a picture")
    for job in lambda: parsimony.embed(folder, mine), lambda: parsimony.load(mine).predict(folder):
        with pytest.raises(OSError, match="broken.png") as caught:
            job()
        assert len(pickle.loads(pickle.dumps(caught.value)).problems) == 1
    found = parsimony.group(folder, init=mine, verbose=False)
    assert str(latin) in found.paths and len(found.paths) == 36
    assert any("broken.png" in line for line in found.notes)


def test_errors_have_fitting_types(parsimony, photos, mine, tmp_path):
    for kind, message, job in [
        (FileNotFoundError, "gone", lambda: parsimony.embed([tmp_path / "gone.png"], mine)),
        (FileNotFoundError, "gone", lambda: parsimony.load(tmp_path / "gone")),
        (FileNotFoundError, "gone", lambda: parsimony.embed(photos, tmp_path / "gone")),
        (ValueError, "image or some words", lambda: parsimony.similar(photos)),
        (NotADirectoryError, "0.png", lambda: parsimony.group(photos / "cat/0.png")),
        (ValueError, "not a run", lambda: parsimony.load(photos)),
        (ValueError, "more than the 36", lambda: parsimony.group(photos, 99, init=mine)),
        (ValueError, "fit", lambda: parsimony.embed(photos, mine, fit="squash")),
        (ValueError, "not a path", lambda: parsimony.group(photos, sort_into="")),
        (TypeError, "imagesize", lambda: parsimony.embed(photos, imagesize=28)),
        (TypeError, "list", lambda: parsimony.group(photos, names="cat,dog")),
        (parsimony.Error, "no images", lambda: parsimony.group(tmp_path, init=mine)),
    ]:
        with pytest.raises(kind, match=message):
            job()


def test_notes_and_progress_can_be_silenced(parsimony, photos, mine, capfd, monkeypatch):
    parsimony.group(photos, init=mine, verbose=False)
    assert capfd.readouterr() == ("", "")
    parsimony.group(photos, init=mine)
    assert "device: " in capfd.readouterr().err

    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(parsimony._job, "SECONDS_TO_BAR", 0)
    monkeypatch.setattr(parsimony._job, "POLL_SECONDS", 0.001)
    parsimony.KMeans(200, max_iter=50).fit(np.random.default_rng(0).random((40_000, 16)))
    assert "\rk-means [" in terminal.getvalue() and terminal.getvalue().endswith(" \r")


def test_the_wheel_holds_the_programs_once(parsimony, photos, mine):
    programs = sorted(path.name for path in (SITE / "bin").iterdir())
    assert len(programs) == 7
    for name in programs:
        said = execute([SITE / "bin" / name, "--version"], env=environment_with_wheel())
        assert said.stdout == f"{name} {parsimony.__version__}\n"
    words = ["predict", mine, photos, "--json"]
    ours = execute([SITE / "bin/parsimony-inspect", *words], env=environment_with_wheel())
    assert ours.stdout == execute([BIN / "parsimony-inspect", *words]).stdout
    execute([SITE / "bin/parsimony-kmeans"], status=2, env=environment_with_wheel())

    with zipfile.ZipFile(*WHEELS.iterdir()) as wheel:
        compiled = [name for name in wheel.namelist() if wheel.read(name).startswith(b"\x7fELF")]
        assert len(compiled) == 4  # two modules, the programs, and SentencePiece
        assert {"parsimony/py.typed", "parsimony/_core.pyi"} < set(wheel.namelist())
    needs = execute(["ldd", *(SITE / name for name in compiled)]).stdout
    assert not any(library in needs for library in ("libmpi", "libcudnn", "libnccl", "libcublas"))


def test_a_users_types_are_checked(parsimony, tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(
        "import parsimony\n"
        "paths: list[str] = parsimony.group('photos', groups=2, image_size=112).paths\n"
        "parsimony.embed(paths, fit='squash')\n"
        "parsimony.KMeans('many')\n"
    )
    words = [sys.executable, "-m", "mypy", "--no-site-packages", "--ignore-missing-imports"]
    said = execute(
        [*words, "--follow-imports=silent", "user.py"],
        status=1,
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(SITE)},
    )
    assert [line.split(":")[1] for line in said.stdout.splitlines() if ": error:" in line] == [
        "3",
        "4",
    ]


def test_the_notebook_runs(parsimony, tmp_path):
    nbclient = pytest.importorskip("nbclient")
    import nbformat

    weights_of("dinov2-small")
    notebook = nbformat.read(ROOT / "examples/sort_photographs.ipynb", 4)
    nbclient.NotebookClient(notebook).execute(cwd=str(tmp_path), env=environment_with_wheel())
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("device: " in output.get("text", "") for output in outputs)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    for shape in "ring", "cross", "stripes":
        names = os.listdir(tmp_path / "shapes-sorted" / shape)
        assert len(names) >= 14 and all(name.startswith(shape) for name in names)


def test_names_beside_another_sentencepiece(parsimony, tmp_path):
    pytest.importorskip("sentencepiece")
    siglip_folder(), weights_of("dinov2-small")
    for colour in ("red", "blue"):
        image = Image.new("RGB", (99, 99), "white")
        ImageDraw.Draw(image).ellipse([9, 9, 90, 90], colour)
        image.save(tmp_path / f"{colour}.png")
    found = parsimony.group(tmp_path, names={"R": "red circle", "B": "blue circle"}, image_size=28)
    assert found.classes == ["B", "R"]
    assert parsimony.similar(tmp_path, words="a red circle")[0]["image"] == found.paths[1]
    with pytest.raises(TypeError, match="a set"):
        parsimony.embed(set(found.paths))
    with pytest.raises(ValueError, match="numbered"):
        found.members(9)
