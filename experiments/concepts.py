#!/usr/bin/env python3
"""Scores a run of --preset photos,concepts beside concepts that are fitted afterwards.

usage: concepts.py RUN. The run is a ResNet's. scikit-learn's k-means and NMF get its K, and each
one's version of the test positions goes to the fine-tuned classifier, and to one fitted again.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF
from sklearn.linear_model import LogisticRegression

INSPECT = Path(__file__).parents[1] / "build/release/bin/parsimony-inspect"
run = Path(sys.argv[1])
tensors = load_file(run / "checkpoint.safetensors")
summary = json.loads((run / "summary.json").read_text())
(name,) = (name for name in tensors if name.endswith(".concepts"))
k, width = tensors[name].shape


def positions(split: str) -> tuple[np.ndarray, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "x.npy"
        flags = f"--layer {name.removesuffix('.concepts')} --split {split} --out".split()
        subprocess.run([INSPECT, "features", run, *flags, out], check=True, stdout=sys.stderr)
        with out.with_suffix(".rows.csv").open(newline="") as file:
            labels = np.unique([row["label"] for row in csv.DictReader(file)], return_inverse=True)
        # In float32 NMF's updates reach denormal numbers, which take four times as long.
        return np.load(out).reshape(-1, width).astype(float), labels[1]


(train, train_labels), (test, test_labels) = positions("train"), positions("test")
sample = np.random.default_rng(0).permutation(train)[:20000]
kmeans = KMeans(k, n_init=1, max_iter=50, random_state=0).fit(sample)
nmf = NMF(k, init="nndsvda", solver="mu", max_iter=150, tol=0, random_state=0).fit(sample[:10000])
print(f"plain: {summary['plain']['test_accuracy']:.1f}")
print(f"through the centres: {summary['test_accuracy']:.1f}")
for peer, rebuilt in {
    "k-means": lambda rows: kmeans.cluster_centers_[kmeans.predict(rows)],
    "NMF": lambda rows: nmf.transform(rows) @ nmf.components_,
}.items():
    x, x_test = (
        rebuilt(rows).reshape(len(labels), -1, width).mean(1)
        for rows, labels in ((train, train_labels), (test, test_labels))
    )
    logits = x_test @ tensors["state.plain.fc.weight"].T + tensors["state.plain.fc.bias"]
    again = LogisticRegression(C=10, max_iter=500).fit(x, train_labels).score(x_test, test_labels)
    print(f"{peer}: {100 * np.mean(logits.argmax(1) == test_labels):.1f}; again {100 * again:.1f}")
