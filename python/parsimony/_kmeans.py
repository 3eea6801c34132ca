"""The engine's k-means as a scikit-learn estimator."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arguments import Device, DeviceOptions, flags_of, whole_number
from ._estimator import Estimator
from ._job import run
from ._rows import Conversion, blocks_of, check_finite, matrix_of

if TYPE_CHECKING:
    from typing_extensions import Self


class KMeans(Estimator):
    """Lloyd's algorithm, with the centres and labels that parsimony-kmeans gives for the same seed.

    Parameters
    ----------
    n_clusters : how many centres.
    init : "ward", for Ward's method on a sample, or a matrix of the first centres.
    n_init : how many seeds to try, from `random_state` on. The least inertia wins.
    max_iter : the most updates of the centres. It ends sooner if no label changes.
    random_state : the seed, or a NumPy generator that draws it. None is NumPy's own generator.
    device : "auto" takes the GPU if there is one.
    threads : 0 is one for each core.
    verbose : whether a long fit shows its progress.
    """

    cluster_centers_: NDArray[np.floating[Any]]
    labels_: NDArray[np.int32]
    inertia_: float
    n_iter_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Literal["ward"] | ArrayLike = "ward",
        n_init: int | Literal["auto"] = 1,
        max_iter: int = 100,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
        device: Device = "auto",
        threads: int = 0,
        verbose: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.device = device
        self.threads = threads
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        k = whole_number("n_clusters", self.n_clusters, 1)
        iterations = whole_number("max_iter", self.max_iter, 0)
        tries = 1 if self.n_init == "auto" else whole_number("n_init", self.n_init, 1)
        matrix = matrix_of(X)
        conversion = Conversion.of(matrix)
        rows, start = conversion.rows(matrix), self._first_centers(matrix, conversion)
        if k > len(rows) and (start is None or iterations > 0):
            raise ValueError(f"n_clusters={k} is more than the rows, n_samples={len(rows)}")
        seed = self._seed()
        seeds = range(seed, seed + (tries if start is None else 1))
        centers, self.labels_, inertia, self.n_iter_ = min(
            (self._lloyd(rows, k, iterations, start, seed=seed) for seed in seeds),
            key=lambda result: result[2],
        )
        if empty := k - np.count_nonzero(np.bincount(self.labels_)):
            advice = "the rows are too much alike, or init had centres far from them"
            warnings.warn(f"{empty} of the {k} clusters have no rows: {advice}", stacklevel=2)
        self.cluster_centers_ = conversion.undone(centers)
        self.inertia_ = inertia / conversion.scale / conversion.scale
        self._conversion = conversion
        self._record_columns(X, matrix.shape[1])
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Each row's nearest centre."""
        return self._assign(X, scores=False)[0]

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the sum of the rows' squared distances from their nearest centres."""
        return -self._assign(X, scores=True)[1]

    def transform(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """Each row's distance from every centre."""
        matrix = self._matrix_like_fitted(X)
        scale, origin = self._conversion.scale, np.median(self.cluster_centers_, 0).astype(float)
        centers = (self.cluster_centers_ - origin) * scale
        squares = np.square(centers).sum(1)
        kind = np.float32 if matrix.dtype == np.float32 else np.float64
        distances: NDArray[Any] = np.empty((len(matrix), len(centers)), kind)
        for block in blocks_of(max(matrix, distances, key=np.size), 2**20):
            rows = (matrix[block] - origin) * scale
            check_finite(matrix, block, rows, "X")
            both = np.square(rows).sum(1, keepdims=True) + squares
            squared = both - 2 * rows @ centers.T
            i, j = np.nonzero(squared < 1e-6 * both)  # where that has cancelled
            squared[i, j] = sum((x[i] - c[j]) ** 2 for x, c in zip(rows.T, centers.T, strict=True))
            distances[block] = np.sqrt(squared) / scale
        return self._as_output(distances, self.get_feature_names_out(), X)

    def fit_predict(self, X: ArrayLike, y: object = None) -> NDArray[np.int32]:
        return self.fit(X).labels_

    def fit_transform(self, X: ArrayLike, y: object = None) -> NDArray[np.floating[Any]]:
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        self._check_fitted()
        return np.array([f"kmeans{i}" for i in range(len(self.cluster_centers_))], object)

    def _seed(self) -> int:
        state = self.random_state
        if isinstance(state, np.random.Generator):
            return int(state.integers(2**31))
        if state is None or isinstance(state, np.random.RandomState):
            return int((state or np.random).randint(2**31))
        if not isinstance(state, int | np.integer) or state < 0:
            raise ValueError(f"random_state must be a generator, or 0 or more, not {state!r}")
        return int(state)

    def _first_centers(
        self, matrix: NDArray[Any], conversion: Conversion
    ) -> NDArray[np.float32] | None:
        if isinstance(self.init, str):
            if self.init != "ward":
                raise ValueError(f"init must be 'ward' or a matrix of centres, not {self.init!r}")
            return None
        start, shape = matrix_of(self.init, "init"), (self.n_clusters, matrix.shape[1])
        if start.shape != shape:
            raise ValueError(
                f"init's shape is {start.shape}, and n_clusters and X call for {shape}"
            )
        return conversion.rows(start, "init")

    def _assign(self, X: ArrayLike, scores: bool) -> tuple[NDArray[np.int32], float]:
        matrix = self._matrix_like_fitted(X)
        conversion = self._conversion
        centers = conversion.rows(matrix_of(self.cluster_centers_), "cluster_centers_")
        _, labels, inertia, _ = self._lloyd(
            conversion.rows(matrix), len(centers), 0, centers, scores
        )
        return labels, inertia / conversion.scale / conversion.scale

    def _lloyd(
        self,
        rows: NDArray[np.float32],
        k: int,
        iterations: int,
        start: NDArray[np.float32] | None,
        scores: bool = True,
        seed: int = 0,
    ) -> tuple[NDArray[np.float32], NDArray[np.int32], float, int]:
        flags = flags_of({"device": self.device, "threads": self.threads}, DeviceOptions, seed=seed)
        return run(_core.kmeans, rows, k, iterations, start, scores, flags, verbose=self.verbose)
