"""parsimony.KMeans on a card. tests/cli/test_python_kmeans.py has the rest."""

import numpy as np
import parsimony
import pytest


@pytest.mark.gpu
def test_a_gpu_finds_the_centres_that_the_cpu_does():
    rows = np.random.default_rng(0).random((20_000, 24), np.float32)
    options = {"n_clusters": 50, "init": rows[:50], "max_iter": 5}
    try:
        on_gpu = parsimony.KMeans(**options, device="cuda").fit(rows)
    except parsimony.Error as error:
        if "cannot use CUDA" in str(error):
            pytest.skip(str(error))
        raise
    on_cpu = parsimony.KMeans(**options, device="cpu").fit(rows)
    assert (on_gpu.cluster_centers_ == on_cpu.cluster_centers_).all()
    assert (on_gpu.predict(rows) == on_cpu.labels_).all()
