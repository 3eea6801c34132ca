#!/usr/bin/env python3
"""Scores parsimony-group and --preset few-labels beside scikit-learn, on the same features.

DATA has train/CLASS and test/CLASS. The folders' names stand in for the person who labels.
"""

import argparse
import csv
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelSpreading

BIN = Path(os.environ.get("PARSIMONY_BIN", Path(__file__).parents[1] / "build/release/bin"))


def parsimony(name: str, *words: object) -> dict:
    line = [str(word) for word in (BIN / f"parsimony-{name}", *words, "--json")]
    return json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout)


def column(table: Path, name: str) -> list[str]:
    with table.open(newline="", encoding="utf-8-sig") as file:
        return [row.get(name, "") for row in csv.DictReader(file)]


def classes_of(paths: list[str]) -> np.ndarray:
    return np.array([Path(path).parent.name for path in paths])


def matched(groups: np.ndarray, classes: np.ndarray) -> float:
    counts = contingency_matrix(groups, classes)
    return counts[linear_sum_assignment(-counts)].sum() / len(classes)


def trial(arguments: argparse.Namespace, seed: int, out: Path) -> dict[str, float]:
    train, test, run = arguments.data / "train", arguments.data / "test", out / "run"
    k = len(list(train.iterdir()))
    common = ["--data", train, "--model", arguments.model, "--init", arguments.init, "--seed", seed]
    common += ["--fit", arguments.fit]
    count = arguments.labels_a_class * k
    parsimony("group", *common, "--groups", k, "--ask", count, "--out", out)
    asked, labels = column(out / "ask.csv", "path"), out / "labels.csv"
    with labels.open("w", newline="") as file:
        rows = zip(asked, classes_of(asked), column(out / "ask.csv", "asked"), strict=True)
        csv.writer(file).writerows([("path", "label", "asked"), *rows])
    doubts = parsimony("group", *common, "--labels", labels, "--out", out / "again")["contradicted"]
    summary = parsimony(
        "classify", "--preset=few-labels", *common, "--labels", labels, "--no-report", "--out", run
    )

    def features(folder: Path) -> tuple[np.ndarray, list[str]]:
        parsimony("inspect", "features", run, "--data", folder, "--out", out / "x.npy")
        return np.load(out / "x.npy"), column(out / "x.rows.csv", "path")

    (raw, paths), (raw_test, test_paths) = features(train), features(test)
    x, x_test = normalize(raw - raw.mean(0)), normalize(raw_test - raw.mean(0))
    classes, test_classes = classes_of(paths), classes_of(test_paths)
    names, numbers = np.unique(classes, return_inverse=True)

    def linear(targets: np.ndarray) -> float:
        return LogisticRegression(C=100, max_iter=500).fit(x, targets).score(x_test, test_classes)

    def spread(known: np.ndarray) -> float:
        """With whichever settings get the most hidden labels right, which no user could know."""
        graphs = [{"kernel": "knn", "n_neighbors": n} for n in (4, 7, 10)]
        graphs += [{"kernel": "rbf", "gamma": gamma} for gamma in (5, 10, 20)]
        guesses = [
            LabelSpreading(alpha=alpha, max_iter=200, **graph)
            .fit(x, np.where(known, numbers, -1))
            .transduction_
            for graph in graphs
            for alpha in (0.2, 0.9)
        ]
        return linear(names[max(guesses, key=lambda guess: np.mean(guess == numbers))])

    groups = out / "groups.csv"
    is_asked = np.isin(["/".join(Path(path).parts[-2:]) for path in paths], asked)
    peer = LogisticRegression(C=100, max_iter=500).fit(x[is_asked], classes[is_asked])
    guesses = run / "predictions.csv"
    predicted = [one["top"][0]["class"] for one in parsimony("inspect", "predict", run, test)]
    return {
        "groups": matched(np.array(column(groups, "group")), classes_of(column(groups, "path"))),
        "KMeans": matched(KMeans(k, n_init=10, random_state=seed).fit_predict(x), classes),
        "few-labels": np.mean(predicted == test_classes),
        "logistic regression, same labels": peer.score(x_test, test_classes),
        "few-labels on its own folder": np.mean(
            column(guesses, "label") == classes_of(column(guesses, "path"))
        ),
        "left unknown there": summary["unknown_count"] / len(x),
        "its estimate": summary.get("estimate", {"accuracy": np.nan})["accuracy"] / 100,
        "logistic regression on that folder": peer.score(x, classes),
        "right labels called doubtful": doubts / count,
        "LabelSpreading, same labels": spread(is_asked),
        "LabelSpreading, random labels": spread(
            np.random.default_rng(seed).permutation(len(x)) < count
        ),
        "all labels": linear(classes),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("init", help="the model's weights")
    parser.add_argument("--fit", default="stretch", help="which suits tightly cropped images")
    parser.add_argument("--model", default="dinov2-small")
    parser.add_argument("--labels-a-class", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=5)
    arguments, trials = parser.parse_args(), []
    for seed in range(arguments.seeds):
        with tempfile.TemporaryDirectory() as out:
            trials.append(trial(arguments, seed, Path(out)))
    for name in trials[0]:
        scores = 100 * np.array([one[name] for one in trials])
        print(f"{name}: {scores.mean():.1f} ± {scores.std():.1f}")


if __name__ == "__main__":
    main()
