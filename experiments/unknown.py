#!/usr/bin/env python3
"""How well a classifier says "none of these", over random draws of known and unseen products.

usage: unknown.py BIN WEIGHTS GROCERIES [JUNK]

GROCERIES is the `dataset` folder of Klasson, Zhang and Kjellström's Grocery Store Dataset. A draw
has 15 known and 10 unseen products, with up to 14 training and 6 test images of each. The constants
were chosen on other draws. JUNK is a folder of images that should all be unknown. The peer is
scikit-learn's logistic regression on the same features, with all the training images.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

DRAWS = 20
programs, weights, groceries, *junk = (Path(word).resolve() for word in sys.argv[1:])


def call(program: str, *words: object) -> Any:
    command = [str(word) for word in (programs / f"parsimony-{program}", *words, "--json")]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def lay_out(seed: int, folder: Path) -> None:
    random = np.random.default_rng(seed)
    names = sorted({file.parent.name for file in groceries.glob("train/**/*.jpg")})
    order = random.permutation(names)
    parts = {"data/train": order[:15], "data/test": order[:15], "unseen": order[15:25]}
    for place, products in parts.items():
        split, most = ("train", 14) if place == "data/train" else ("test", 6)
        for name in products:
            files = sorted(groceries.glob(f"{split}/**/{name}/*.jpg"))
            (folder / place / name).mkdir(parents=True)
            for i in random.permutation(len(files))[:most]:
                (folder / place / name / files[i].name).symlink_to(files[i])


def peer_accuracy(run: Path, data: Path) -> float:
    def rows(split: str) -> tuple[Any, list[str]]:
        call("inspect", "features", run, "--split", split, "--out", run / f"{split}.npy")
        table = (run / f"{split}.rows.csv").read_text(encoding="utf-8-sig").splitlines()
        return np.load(run / f"{split}.npy"), [row["label"] for row in csv.DictReader(table)]

    call(
        "classify",
        "--model=dinov2-small",
        "--steps=0",
        "--no-report",
        "--init",
        weights,
        "--data",
        data,
        "--out",
        run,
    )
    (x, labels), (test, test_labels) = rows("train"), rows("test")
    fit = LogisticRegression(C=100, max_iter=500).fit(normalize(x - x.mean(0)), labels)
    return float(fit.score(normalize(test - x.mean(0)), test_labels))


def one_draw(seed: int, folder: Path) -> dict[str, float]:
    lay_out(seed, folder)
    run, data = folder / "run", folder / "data"
    flags = ["--preset=photos", "--model=dinov2-small", "--no-report"]
    call("classify", *flags, "--init", weights, "--data", data, "--out", run)
    known, unseen, *others = (
        call("inspect", "predict", run, one) for one in (data / "test", folder / "unseen", *junk)
    )
    right = np.array([one["top"][0]["class"] == Path(one["image"]).parent.name for one in known])
    sure = np.array([one["top"][0]["probability"] for one in known])
    is_unseen = [False] * len(known) + [True] * len(unseen)
    flagged = dict(zip(("known", "unseen", "junk"), (known, unseen, *others), strict=False))
    return {
        "AUROC": roc_auc_score(is_unseen, [one["novelty"] for one in known + unseen]),
        "accuracy": right.mean(),
        "accuracy of logistic regression": peer_accuracy(folder / "peer", data),
        "mean confidence": sure.mean(),
        "share above 0.9": (sure > 0.9).mean(),
        "right above 0.9": right[sure > 0.9].mean(),
    } | {
        f"{kind} flagged": float(np.mean([one["unknown"] for one in images]))
        for kind, images in flagged.items()
    }


draws = []
for number in range(DRAWS):
    with tempfile.TemporaryDirectory() as scratch:
        draws.append(one_draw(number, Path(scratch)))
for name in draws[0]:
    values = 100 * np.array([draw[name] for draw in draws])
    extremes = f"from {values.min():.1f} to {values.max():.1f}"
    print(f"{name}: {values.mean():.1f} ± {values.std():.1f}, {extremes}")
