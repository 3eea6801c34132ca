"""One assignment and update by scikit-learn, on the CPU."""

import time

import torch
from networks import rows_of
from pytorch_peer import Training, first_centers
from sklearn.cluster import KMeans


def iteration_ms(case: str) -> float:
    """`case` is cluster/MODEL/MODE/LAYER/kmeans-step. A fit's fixed costs are left out."""
    _, model, mode, layer, _ = case.split("/")
    training = Training(model)
    y = torch.randn(training.first_outputs()[layer].shape)
    x, centers = (
        rows_of(y, mode).contiguous().cpu().numpy(),
        first_centers(y, mode, training.recipe.k).cpu().numpy(),
    )

    def fit(iterations: int) -> tuple[float, int]:
        start = time.perf_counter()
        kmeans = KMeans(
            len(centers), init=centers, n_init=1, max_iter=iterations, tol=0, copy_x=False
        ).fit(x)
        # A fit that is cut short assigns once more.
        return time.perf_counter() - start, kmeans.n_iter_ + (kmeans.n_iter_ == iterations)

    (short, few), (long, many) = (min(fit(iterations) for _ in range(3)) for iterations in (1, 11))
    return 1000 * (long - short) / (many - few)
