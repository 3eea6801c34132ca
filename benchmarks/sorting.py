#!/usr/bin/env python3
"""Times `import parsimony` beside the programs, and a whole sorting job beside timm's.

CLASSES has a folder of photographs for each class. They are mixed into one folder, under names that
say nothing. Each way of sorting them asks about some, gets the true classes as answers, and makes a
folder for each class. The rounds take turns, each starts with no cached features, and every line
has the best round. Weights are fetched before anything is timed.
"""

import argparse
import csv
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import parsimony

PEER: list[Any] = [sys.executable, Path(__file__).resolve().with_name("sorting_peer.py")]
Words = list[Any]


def run(words: Words) -> str:
    result = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def forget() -> None:
    """Removes what a round has left, but not the weights."""
    for name in "cache/parsimony/features", "photos-groups", "sorted", "out":
        shutil.rmtree(name, ignore_errors=True)


def mix(classes: Path) -> dict[str, str]:
    """Fills photos/, and returns each file's class."""
    files = [Path(path) for path in parsimony.image_paths(classes)]
    random.Random(0).shuffle(files)
    names = {f"{number:05}{file.suffix}": file for number, file in enumerate(files)}
    os.mkdir("photos")
    for name, file in names.items():
        shutil.copy(file, Path("photos", name))
    return {name: file.parent.name for name, file in names.items()}


def compare_with_programs(programs: Path, classes: Path, rows: int, rounds: int) -> None:
    noise = np.random.default_rng(0)
    means = noise.standard_normal((2000, 128), np.float32)
    matrix = means[noise.integers(2000, size=rows)] + noise.standard_normal((rows, 128), np.float32)
    np.save("rows.npy", matrix)
    recipe = ["--preset", "photos", "--model", "dinov2-small", "--no-report"]
    run([programs / "parsimony-classify", *recipe, "--data", classes, "--out", "run"])
    kmeans = [programs / "parsimony-kmeans", "rows.npy", "-k", 1000, "--iterations", 20]
    group = [programs / "parsimony-group", "--data", "photos", "--out", "out"]
    predict = [programs / "parsimony-inspect", "predict", "run", "photos", "--json"]
    # Each has Python's call, the program, and the test that their results are equal.
    pairs: dict[str, tuple[Callable[[], Any], Words, Callable[[Any, str], Any]]] = {
        "KMeans": (
            lambda: parsimony.KMeans(1000, max_iter=20, verbose=False).fit(np.load("rows.npy")),
            [*kmeans, "--out", "out"],
            lambda ours, _: (ours.cluster_centers_ == np.load("out/centers.npy")).all(),
        ),
        "group": (
            lambda: parsimony.group("photos", out="out", verbose=False),
            group,
            lambda ours, _: (ours.features == np.load("out/features.npy")).all(),
        ),
        "embed, beside all of parsimony-group": (
            lambda: parsimony.embed("photos", verbose=False),
            group,
            lambda ours, _: (ours == np.load("out/features.npy")).all(),
        ),
        "predict": (
            lambda: parsimony.load("run").predict("photos", verbose=False),
            predict,
            lambda ours, printed: ours == json.loads(printed),
        ),
    }
    print("| seconds | Python | the program | ratio | equal results |\n|---|---|---|---|---|")
    for name, (call, words, are_equal) in pairs.items():
        times, equal = [], True
        for _ in range(rounds):
            forget()
            ours, in_python = timed(call)
            forget()
            printed, in_program = timed(partial(run, words))
            equal = equal and are_equal(ours, printed)
            times.append((in_python, in_program))
        python, program = np.min(times, 0)
        ratio = python / program
        print(f"| {name} | {python:.2f} | {program:.2f} | {ratio:.3f} | {equal} |", flush=True)


def answer(table: str, truth: dict[str, str]) -> None:
    with open(table, newline="", encoding="utf-8-sig") as file:
        rows = [row | {"label": truth[row["path"]]} for row in csv.DictReader(file)]
    with open(table, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def compare_with_timm(programs: Path, truth: dict[str, str], answers: int, rounds: int) -> None:
    group, ours = [programs / "parsimony-group", "--data", "photos"], "photos-groups/ask.csv"
    lines = sum(
        bool(line.strip()) for line in Path(PEER[1]).read_text().split('"""')[2].split("\n")
    )
    ways = {
        "Parsimony: two commands": (
            [*group, "--ask", answers],
            ours,
            [*group, "--labels", ours, "--sort-into", "sorted"],
        ),
        f"timm and scikit-learn: {lines} lines of Python, run twice": (
            [*PEER, "ask", "photos", answers],
            "ask.csv",
            [*PEER, "sort", "photos", "sorted"],
        ),
    }
    run([*PEER, "ask", "photos", answers])  # for its weights
    results: dict[str, list[tuple[float, float, float]]] = {name: [] for name in ways}
    for _ in range(rounds):
        for name, (ask, table, sort) in ways.items():
            forget()
            _, asking = timed(partial(run, ask))
            answer(table, truth)
            _, sorting = timed(partial(run, sort))
            right = sum(Path("sorted", label, file).exists() for file, label in truth.items())
            results[name].append((asking, sorting, 100 * right / len(truth)))
    print(f"\n| {len(truth)} images, {answers} answers | s to ask | s to sort | right |")
    print("|---|---|---|---|")
    for name, turns in results.items():
        print(
            "| {} | {:.1f} | {:.1f} | {:.1f}% |".format(
                name, *min(turns, key=lambda t: t[0] + t[1])
            )
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, metavar="BIN")
    parser.add_argument("classes", type=Path, metavar="CLASSES")
    parser.add_argument("--only", choices=["python", "timm"], help="one of the two comparisons")
    parser.add_argument("--answers", type=int, default=60)
    parser.add_argument("--rows", type=int, default=500_000, help="of 128 values, for k-means")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    programs, classes = given.programs.resolve(), given.classes.resolve()
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        os.environ["XDG_CACHE_HOME"] = os.path.join(work, "cache")
        truth = mix(classes)
        parsimony.embed(Path("photos", min(truth)))  # for its weights
        if given.only != "timm":
            compare_with_programs(programs, classes, given.rows, given.rounds)
        if given.only != "python":
            compare_with_timm(programs, truth, given.answers, given.rounds)


if __name__ == "__main__":
    main()
