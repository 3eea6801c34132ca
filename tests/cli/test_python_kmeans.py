"""parsimony.KMeans, against parsimony-kmeans and scikit-learn."""

import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import execute, run, summary
from wheel import environment_with_wheel, imported_wheel


@pytest.fixture(scope="module")
def KMeans():
    return imported_wheel().KMeans


def blobs(count=3000, dim=12, seed=0):
    random = np.random.default_rng(seed)
    means = random.normal(0, 3, (20, dim))
    return means[random.integers(20, size=count)] + random.normal(size=(count, dim))


def distances_between(rows, centers):
    return np.linalg.norm(rows[:, None].astype(float) - centers, axis=2)


def script(text):
    return execute([sys.executable, "-c", text], env=environment_with_wheel())


KINDS = {
    "float32": lambda x: x.astype(np.float32),
    "float64": lambda x: x,
    "float16": lambda x: x.astype(np.float16),
    "columns": lambda x: np.asfortranarray(x, np.float32),
    "strided": lambda x: x.astype(np.float32)[::2, ::-1],
    "big-endian": lambda x: x.astype(">f4"),
    "bytes": lambda x: (10 * x + 128).clip(0, 255).astype(np.uint8),
    "times": lambda x: (100 * x).astype(np.int64) + 1_700_000_000_000,
    "far": lambda x: x + 1e9,
    "huge": lambda x: x * 1e60,
    "tiny": lambda x: (x * 1e-25).astype(np.float32),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_equals_the_program(KMeans, tmp_path, kind):
    rows = KINDS[kind](blobs())
    before = rows.copy()
    np.save(tmp_path / "rows.npy", rows)
    run("kmeans", tmp_path / "rows.npy", "-k 30 --seed 7 --iterations 9 --out", tmp_path / "out")
    ours = KMeans(30, random_state=7, max_iter=9).fit(rows)
    centers, said = np.load(tmp_path / "out/centers.npy"), summary(tmp_path / "out")
    assert ours.cluster_centers_.dtype == centers.dtype and (ours.cluster_centers_ == centers).all()
    assert (ours.labels_ == np.load(tmp_path / "out/labels.npy")).all()
    assert (ours.inertia_, ours.n_iter_) == (said["inertia"], said["iterations"])
    assert (ours.predict(rows) == ours.labels_).all()
    assert ours.score(rows) == pytest.approx(-ours.inertia_, rel=1e-8, abs=0)
    np.testing.assert_allclose(ours.transform(rows), distances_between(rows, centers), 1e-6)
    assert (rows == before).all()


def test_first_centres_and_several_tries(KMeans):
    rows = blobs() + 1e9
    given = KMeans(5, init=rows[:5], max_iter=0).fit(rows)
    assert (given.labels_ == distances_between(rows, rows[:5]).argmin(1)).all()
    each = [KMeans(40, random_state=seed).fit(rows).inertia_ for seed in (3, 4, 5)]
    assert len(set(each)) == 3 and KMeans(40, random_state=3, n_init=3).fit(rows).inertia_ == min(
        each
    )


def test_float32_is_read_where_it_lies(KMeans, tmp_path):
    np.save(tmp_path / "rows.npy", blobs(50_000, 32).astype(np.float32))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    tracemalloc.start()
    labels = KMeans(4, max_iter=2).fit(rows).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 10 and not labels.flags.owndata


def test_bad_input_is_named(KMeans):
    rows = blobs(200, 3)

    def spoilt(value):
        copy = rows.copy()
        copy[107, 2] = value
        return copy

    tight = rows * 1e-3 + 1e9 * (np.arange(200) % 3)[:, None]
    for bad, message in [
        (spoilt(np.nan), "row 107, column 2 .* NaN"),
        (spoilt(-np.inf).astype(np.float32), "row 107, column 2 .* infinity"),
        (spoilt(1e200), "too large for float32"),
        (tight, "^X: float32 cannot tell its rows apart"),
        (rows[:5], "n_clusters=8 is more than the rows"),
        (rows[:, 0], "2D"),
        (np.ma.masked_greater(rows, 1), "masked"),
        ([["a"]], "not numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            KMeans().fit(bad)
    for name, value in dict(
        n_clusters=0, init="x", device="x", threads=-1, random_state=-1
    ).items():
        with pytest.raises(ValueError, match=name):
            KMeans(**{name: value}).fit(rows)
    with pytest.raises(TypeError, match="n_clusters"):
        KMeans(2.5).fit(rows)


@pytest.mark.filterwarnings("ignore:Estimator KMeans does not inherit")
def test_scikit_learns_checks(KMeans):
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    results = checks.check_estimator(KMeans())
    assert sum(result["status"] == "passed" for result in results) > 40
    checks.check_clustering("KMeans", KMeans())  # which it only gives to its own subclasses
    checks.check_clusterer_compute_labels_predict("KMeans", KMeans())
    checks.check_set_output_transform("KMeans", KMeans())


def test_in_a_pipeline_and_a_search(KMeans):
    pytest.importorskip("sklearn")
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows = blobs(600)
    pipeline = make_pipeline(StandardScaler(), KMeans())
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 20]}, cv=2).fit(rows)
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    assert repr(best[-1]) == "KMeans(n_clusters=20)"
    assert (best.predict(rows) == best[-1].labels_).all()
    assert "KMeans" in best._repr_html_()


def test_from_several_threads(KMeans):
    rows = blobs()
    fit = lambda seed: KMeans(30, random_state=seed).fit(rows).inertia_  # noqa: E731
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, range(8))) == list(map(fit, range(8)))


def test_it_needs_only_numpy_and_survives_a_fork(monkeypatch):
    # Importing scikit-learn sets this, and LLVM's OpenMP then hangs in any forked child.
    monkeypatch.delenv("KMP_INIT_AT_FORK", raising=False)
    assert (
        script("""
import multiprocessing, sys, numpy, parsimony
def fit(seed):
    rows = numpy.random.default_rng(seed).random((5000, 8))
    return parsimony.KMeans(9, threads=2).fit(rows).inertia_
before = fit(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(fit, [0]).get(60) == before
print(sorted({"sklearn", "scipy", "torch", "PIL", "typing_extensions"} & set(sys.modules)))
""").stdout
        == "[]\n"
    )


def test_beside_pytorch_and_scikit_learn():
    pytest.importorskip("torch")
    assert (
        script("""
import parsimony, torch, sklearn.cluster, parsimony_torch
rows = torch.randn(4000, 16, generator=torch.Generator().manual_seed(0))
(rows @ rows.T).sum()
ours = parsimony.KMeans(5).fit(rows)
theirs = sklearn.cluster.KMeans(5, init=ours.cluster_centers_).fit(rows.numpy())
loss = parsimony_torch.cluster_loss(rows, torch.from_numpy(ours.cluster_centers_), "sample")
print(abs(theirs.inertia_ / ours.inertia_ - 1) < 0.01, bool(loss > 0))
""").stdout
        == "True True\n"
    )


def test_ctrl_c_stops_the_work_and_leaves_it_usable():
    """The signal comes from a thread of Python's, which can only run if the GIL is free."""
    assert (
        script("""
import os, signal, threading, time, numpy, parsimony
signal.signal(signal.SIGINT, signal.default_int_handler)
outcomes, compiled = [], parsimony._core.kmeans
def spy(*arguments):
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        compiled(*arguments)
    except parsimony.Error as error:
        outcomes.append(str(error))
rows = numpy.random.default_rng(0).random((400_000, 32), "float32")
model, parsimony._core.kmeans = parsimony.KMeans(1000, max_iter=1000), spy
try:
    model.fit(rows)
except KeyboardInterrupt:
    while threading.active_count() > 1:
        time.sleep(0.01)
parsimony._core.kmeans = compiled
print(outcomes[0][:7], hasattr(model, "labels_"), len(model.fit(rows[:1000]).labels_))
""").stdout
        == "stopped False 1000\n"
    )


def test_empty_clusters_are_not_passed_over(KMeans):
    with pytest.warns(UserWarning, match="2 of the 3 clusters"):
        KMeans(3).fit(np.ones((10, 2)))
