#!/usr/bin/env python3
"""parsimony-kmeans beside faiss, scikit-learn and SuperKMeans, on the same rows.

    pip install numpy scikit-learn faiss-cpu superkmeans
    benchmarks/kmeans.py build/release/bin ROWS.npy 1000 [--ladder] [--seeding]

Each does ten iterations over all the rows, and its time includes all its set-up. All but
SuperKMeans, which draws its own, start from the first K rows. The table has its best round.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Rows: TypeAlias = NDArray[np.float32]
Fit: TypeAlias = Callable[[], tuple[float, Rows]]  # seconds, and centres
ITERATIONS = 10
LADDER = {"the plain product": "bytes,axes", "bytes": "axes", "without VNNI": "vnni"}


def nearest(x: Rows, centers: Rows) -> tuple[NDArray[np.int64], float]:
    """The labels and the inertia, in float64."""
    middle = x.mean(0, np.float64)
    shifted, labels, inertia = centers - middle, [], 0.0
    for first in range(0, len(x), 2048):
        rows = x[first : first + 2048] - middle
        labels.append((np.square(shifted).sum(1) - 2 * rows @ shifted.T).argmin(1))
        inertia += np.square(rows - shifted[labels[-1]]).sum()
    return np.concatenate(labels), inertia


def timed(fit: Callable[[], Rows]) -> tuple[float, Rows]:
    start = time.perf_counter()
    centers = fit()
    return time.perf_counter() - start, centers


def peers(x: Rows, k: int, seeding: bool) -> dict[str, Fit]:
    # Each peer brings its own OpenBLAS, which may not know that this processor has AVX-512.
    if "avx512f" in Path("/proc/cpuinfo").read_text():
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
    import faiss
    from sklearn.cluster import KMeans
    from superkmeans import SuperKMeans

    def by_scikit_learn(init: Rows | str) -> Rows:
        fit = KMeans(k, init=init, n_init=1, max_iter=ITERATIONS, tol=0, random_state=0)
        return fit.fit(x).cluster_centers_

    def by_faiss() -> Rows:
        limits = {"max_points_per_centroid": len(x), "min_points_per_centroid": 1}
        fit = faiss.Kmeans(x.shape[1], k, niter=ITERATIONS, **limits)
        fit.train(x, init_centroids=x[:k])
        return fit.centroids

    def by_superkmeans(quantizer: str) -> Rows:
        return SuperKMeans(
            k,
            x.shape[1],
            quantizer=quantizer,
            hierarchical=False,
            iters=ITERATIONS,
            sampling_fraction=1.0,
            max_points_per_cluster=len(x),
            early_termination=False,
        ).train(x)

    fits: dict[str, Callable[[], Rows]] = {
        "faiss": by_faiss,
        "scikit-learn": partial(by_scikit_learn, x[:k]),
        "SuperKMeans": partial(by_superkmeans, "f32"),
        "SuperKMeans in bytes": partial(by_superkmeans, "sq8"),
    }
    if seeding:
        fits = {"scikit-learn with k-means++": partial(by_scikit_learn, "k-means++")}
    return {name: partial(timed, fit) for name, fit in fits.items()}


def ours(arguments: argparse.Namespace, out: Path, *flags: object) -> tuple[float, Rows]:
    words = [arguments.bin / "parsimony-kmeans", arguments.rows, "-k", arguments.k, "--out", out]
    words += ["--iterations", ITERATIONS, "--device", arguments.device, *flags]
    subprocess.run([str(word) for word in words], check=True, capture_output=True)
    return json.loads((out / "summary.json").read_text())["seconds"], np.load(out / "centers.npy")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bin", type=Path)
    parser.add_argument("rows", type=Path)
    parser.add_argument("k", type=int)
    parser.add_argument("--device", default="cpu", help="ours; the peers run on the CPU")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ladder", action="store_true", help="also ours with parts left out")
    parser.add_argument("--seeding", action="store_true", help="each finds its own first centres")
    arguments = parser.parse_args()
    x = np.ascontiguousarray(np.load(arguments.rows), np.float32)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "start.npy", x[: arguments.k])
        start = () if arguments.seeding else ("--init", folder / "start.npy")
        fits: dict[str, Fit] = {"parsimony": partial(ours, arguments, folder / "out", *start)}
        for step, disabled in LADDER.items() if arguments.ladder else ():
            fits[step] = partial(ours, arguments, folder / "step", *start, "--disable", disabled)
        fits |= peers(x, arguments.k, arguments.seeding)
        best: dict[str, tuple[float, Rows]] = {}
        for _ in range(arguments.rounds):
            for who, fit in fits.items():
                time.sleep(0.5)  # the last library's threads may still be spinning
                result = fit()
                best[who] = min(best.get(who, result), result, key=lambda one: one[0])
        labels = np.load(folder / "out" / "labels.npy")

    print(f"{len(x):,} x {x.shape[1]}, K = {arguments.k:,}\n")
    print("| | seconds | times ours | inertia |\n|---|---|---|---|")
    for who, (seconds, centers) in best.items():
        right, inertia = nearest(x, centers)
        print(f"| {who} | {seconds:.3f} | {seconds / best['parsimony'][0]:.2f} | {inertia:.6g} |")
        if who == "parsimony" and (wrong := (labels != right).sum()):
            raise SystemExit(f"{wrong} of our labels are not float64's nearest centre")


if __name__ == "__main__":
    main()
