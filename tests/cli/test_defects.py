"""parsimony-defects, on a made-up cloth with blots."""

import json
import shutil

import numpy as np
import pytest
from helpers import contents, inspect, refusal, rows_of, run, weights_of
from PIL import Image, ImageDraw

SIDE, BLOT = 112, (70, 20, 92, 40)


def write_cloth(folder, numbers, has_blot=False):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        random, (y, x) = np.random.default_rng(number), np.mgrid[:SIDE, :SIDE]
        weave = np.sin(x / 1.5 + random.uniform(0, 7)) * np.sin(y / 1.5 + random.uniform(0, 7))
        levels = 130 + 50 * weave + random.normal(0, 8, weave.shape)
        image = Image.fromarray(levels.clip(0, 255).astype(np.uint8)).convert("RGB")
        if has_blot:
            ImageDraw.Draw(image).ellipse(BLOT, (150, 30, 20))
        image.save(folder / f"{number:03}.png")
    return folder


def learn(data, out, *flags, **options):
    return run(
        "defects",
        f"--image-size {SIDE} --init",
        weights_of("dinov2-small"),
        "--data",
        data,
        "--out",
        out,
        *flags,
        **options,
    )


@pytest.fixture(scope="module")
def cloth(tmp_path_factory):
    """In MVTec AD's layout."""
    data = tmp_path_factory.mktemp("defects") / "cloth"
    write_cloth(data / "train/good", range(24))
    write_cloth(data / "test/good", range(100, 110))
    write_cloth(data / "test/<b>blot", range(200, 206), has_blot=True)
    (data / "ground_truth/<b>blot").mkdir(parents=True)
    mask = Image.new("L", (SIDE, SIDE))
    ImageDraw.Draw(mask).ellipse(BLOT, 255)
    for number in range(200, 206):
        mask.save(data / f"ground_truth/<b>blot/{number}_mask.png")
    return data, data.parent / "run", json.loads(learn(data, data.parent / "run", "--json").stdout)


def test_it_learns_from_the_good_images_and_scores_the_rest(cloth):
    data, folder, said = cloth
    assert (said["images"], said["rate"]) == (24, 0.05)
    score = inspect("evaluate", folder)
    assert score == said["test"] == inspect("evaluate", folder, "--data", data / "test")
    assert score["auroc"] == 100 and score["pixel_auroc"] > 95
    assert score["defective"] == {"count": 6, "flagged": 6} and score["good"]["flagged"] <= 2
    page = (folder / "report.html").read_text()
    assert "&lt;b&gt;blot" in page and "<b>blot" not in page and str(data) not in page


def test_predict_gives_a_verdict_and_a_place_without_the_data(tmp_path, cloth):
    data, folder, _ = cloth
    moved = shutil.copytree(folder, tmp_path / "moved")
    answers = inspect("predict", moved, data / "test", "--out", tmp_path / "v.csv")
    for one, row in zip(answers[:6], rows_of(tmp_path / "v.csv"), strict=False):
        x, y = SIDE * np.array(one["worst_at"])
        assert one["defective"] and BLOT[0] - 7 < x < BLOT[2] + 7 and BLOT[1] - 7 < y < BLOT[3] + 7
        assert (float(row["novelty"]), row["defective"]) == (one["novelty"], "true")
    assert inspect("predict", moved, answers[0]["image"]) == answers[:1]
    assert not any(one["defective"] for one in inspect("predict", moved, data / "test", "--rate 0"))


def test_explain_draws_the_heat_and_the_good_patches(tmp_path, cloth):
    data, folder, _ = cloth
    flags = ("explain", folder, data / "test/<b>blot/200.png", "--out")
    inspect(*flags, tmp_path / "where.svg")
    assert (tmp_path / "where.svg").read_text().count("nearest good patch") >= 2
    inspect(*flags, tmp_path / "where.png")
    red, green, blue = np.array(Image.open(tmp_path / "where.png").convert("RGB")).astype(int).T
    assert ((red > 200) & (green > 150) & (blue < 70)).sum() > 1000
    assert "is gone" in run("inspect", *flags, tmp_path / "bare.png", "--data", tmp_path).stderr
    assert "would be replaced" in refusal(
        *flags, data / "train/good/000.png", name="inspect", status=2
    )


def test_a_defect_among_the_good_images_is_listed(tmp_path):
    write_cloth(write_cloth(tmp_path / "good", range(20)), [50], has_blot=True)
    said = json.loads(learn(tmp_path / "good", tmp_path / "run", "--json").stdout)
    assert said["suspects"][0] == "050.png" and len(said["suspects"]) <= 3
    assert rows_of(tmp_path / "run/good-scores.csv")[0]["suspect"] == "true"


def test_too_few_images_promise_less_and_copies_count_once(tmp_path):
    good = write_cloth(tmp_path / "good", range(4))
    result = learn(good, tmp_path / "run", "--json")
    assert "20% at best" in result.stderr and json.loads(result.stdout)["rate"] == 0.2
    for number in range(30):
        shutil.copy(good / "000.png", good / f"copy {number}.png")
    assert json.loads(learn(good, tmp_path / "copies", "--json").stdout)["rate"] == 0.2
    assert (
        "two different"
        in learn(write_cloth(tmp_path / "one", [0]), tmp_path / "none", status=1).stderr
    )


def test_its_own_images_are_not_scored(tmp_path, cloth):
    data, folder, _ = cloth
    test = shutil.copytree(data / "test", tmp_path / "test")
    shutil.copy(data / "train/good/003.png", test / "good/renamed.png")
    score = inspect("evaluate", folder, "--data", test)
    assert (score["left_out"], score["good"]["count"]) == (1, 10) and "pixel_auroc" not in score
    assert "no folder good/" in refusal("evaluate", folder, "--data", test / "good", name="inspect")


def test_nothing_is_replaced(cloth):
    data, folder, _ = cloth
    before = contents(folder)
    assert "is there already" in learn(data, folder, status=1).stderr
    assert "already holds a run" in refusal("--steps 1 --out", folder)
    assert "parsimony-defects" in refusal("report", folder, name="inspect")
    assert "own files" in refusal(
        "predict",
        folder,
        data / "test",
        "--out",
        folder / "good-scores.csv",
        name="inspect",
        status=2,
    )
    assert contents(folder) == before


def test_any_network_with_positions_will_do(tmp_path, cloth, trained):
    run("defects", "--data", cloth[0], "--init", trained, "--out", tmp_path / "run")
    assert inspect("evaluate", tmp_path / "run")["auroc"] > 90
    flags = ("--data", cloth[0], "--init", trained, "--layer fc1 --out", tmp_path / "other")
    assert "no positions" in refusal(*flags, name="defects", status=2)


def test_defects_and_masks_are_not_learnt_as_good(tmp_path, cloth):
    data = tmp_path / "data"
    write_cloth(data / "Monday", range(3))
    write_cloth(data / "NG", [200], has_blot=True)
    assert "holds defective images" in learn(data, tmp_path / "run", status=1).stderr
    (data / "Monday").rename(data / "OK")
    assert json.loads(learn(data, tmp_path / "run", "--json").stdout)["images"] == 3

    Image.open(data / "NG/200.png").save(data / "NG/200.jpg")
    assert "as masks are" in refusal("evaluate", cloth[1], "--data", data, name="inspect")
