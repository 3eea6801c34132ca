"""parsimony-kmeans on files as NumPy writes them."""

import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import command, contents, execute, refusal, run, summary

PROGRESS = "kmeans-progress.safetensors"


def features(count, dim, seed=0):
    random = np.random.default_rng(seed)
    return random.standard_normal((count, dim), np.float32) / np.arange(1, dim + 1, dtype="f4")


def saved(path, array):
    np.save(path, array)
    return path


def results(out):
    return np.load(out / "centers.npy"), np.load(out / "labels.npy")


def kmeans(rows, out, *flags):
    run("kmeans", rows, "--device cpu --out", out, *flags)
    return results(out)


def assert_same(actual, expected):
    assert all(np.array_equal(a, b) for a, b in zip(actual, expected, strict=True))


def distances(x, centers):
    return np.stack([np.square(x.astype("f8") - center).sum(1) for center in centers], 1)


def test_it_is_lloyds_algorithm(tmp_path):
    x = features(3000, 70)
    start, expected = saved(tmp_path / "start.npy", x[:20]), x[:20]
    for _ in range(4):
        nearest = distances(x, expected).argmin(1)
        expected = np.array([x[nearest == k].mean(0, "f8") for k in range(20)], "f4")
    out = tmp_path / "out"
    centers, labels = kmeans(
        saved(tmp_path / "x.npy", x), out, "-k 20 --iterations 4 --init", start
    )
    assert_same((centers, labels), (expected, distances(x, expected).argmin(1)))
    assert summary(out)["iterations"] == 4
    assert summary(out)["inertia"] == pytest.approx(distances(x, centers).min(1).sum(), 1e-12)


def test_it_ends_when_no_label_changes_and_labels_new_rows(tmp_path):
    rows = saved(tmp_path / "x.npy", np.array([[0], [1], [10], [11], [30]], "f4"))
    centers, _ = kmeans(rows, tmp_path / "out", "-k 3")
    assert sorted(centers[:, 0]) == [0.5, 10.5, 30]
    assert summary(tmp_path / "out")["iterations"] == 1
    new = saved(tmp_path / "new.npy", np.array([[12.0]]))
    flags = ("-k 3 --iterations 0 --init", tmp_path / "out" / "centers.npy")
    assert centers[kmeans(new, tmp_path / "new", *flags)[1]] == 10.5


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", ["f2", "f4", "f8", "u1", "i8", ">f4", ">i2"])
def test_types_and_orders(tmp_path, kind, order):
    x = np.random.default_rng(1).integers(0, 256, (2500, 4, 3))
    expected = kmeans(
        saved(tmp_path / "a.npy", x.reshape(-1, 12).astype("f4")), tmp_path / "a", "-k 7"
    )
    rows = saved(tmp_path / "b.npy", x.astype(kind, order=order))
    assert_same(kmeans(rows, tmp_path / "b", "-k 7"), expected)


@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1), (0, 1e-60), (0, 1e60)])
def test_float64_that_float32_cannot_hold(tmp_path, offset, scale):
    truth = np.arange(900) % 3
    x = offset + scale * (truth[:, None] + 0.01 * features(900, 5).astype("f8"))
    centers, labels = kmeans(saved(tmp_path / "x.npy", x), tmp_path / "out", "-k 3")
    assert len(set(zip(truth, labels, strict=True))) == len(set(labels)) == 3
    inertia = distances(x, centers).min(1).sum()
    assert summary(tmp_path / "out")["inertia"] == pytest.approx(inertia, rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("kind", "fill", "share"), [("f4", 9.96921e36, 0.01), ("f8", -999999999, 0.6)]
)
def test_fill_values_leave_the_other_rows_alone(tmp_path, kind, fill, share):
    truth = np.arange(1000) % 4
    x = (truth[:, None] + 0.01 * features(1000, 3)).astype(kind)
    missing = np.random.default_rng(0).random(1000) < share
    x[missing, 0] = fill
    _, labels = kmeans(saved(tmp_path / "x.npy", x), tmp_path / "out", "-k 08")
    assert len(set(zip(truth, missing, labels, strict=True))) == len(set(labels)) == 8


def test_bad_input_is_named(tmp_path):
    def message(rows, *flags, status=1):
        return refusal(rows, "--out", tmp_path / "out", *flags, name="kmeans", status=status)

    x = features(50, 4)
    good = saved(tmp_path / "good.npy", x)
    assert "more than the 50 rows" in message(good, "-k 51", status=2)
    assert "50 centres of 4" in message(good, "-k 3 --init", good, status=2)
    assert "needs about" in message(good, "-k 3 --memory 1M")
    assert "--memory" in message(good, "-k 3 --memory lots", status=2)
    (tmp_path / "cut.npy").write_bytes(good.read_bytes()[:-5])
    assert "cut off" in message(tmp_path / "cut.npy", "-k 3")
    (tmp_path / "two.npy").write_bytes(2 * good.read_bytes())
    assert "writes twice" in message(tmp_path / "two.npy", "-k 3")
    records = saved(tmp_path / "records.npy", np.zeros((5, 2), [("a", "f4"), ("b", "f4")]))
    assert "records" in message(records, "-k 3")
    times = (1.7e9 + 10 * x.astype("f8")) * (np.arange(50) % 2)[:, None] + x
    assert "cannot tell" in message(saved(tmp_path / "times.npy", times), "-k 3")
    for kind, value, word in [("f4", np.nan, "NaN"), ("f2", np.inf, "inf"), ("f8", 1e200, "large")]:
        bad = x.astype(kind)
        bad[37, 2] = value
        assert re.search(
            f"row 37, column 2 .*{word}", message(saved(tmp_path / "bad.npy", bad), "-k 3")
        )
    assert not list((tmp_path / "out").glob("*.npy"))


def test_it_replaces_only_its_own_results(tmp_path):
    rows, out = saved(tmp_path / "x.npy", features(50, 4)), tmp_path / "out"
    saved(tmp_path / "labels.npy", np.arange(50))
    before = contents(tmp_path)
    assert "not from" in refusal(rows, "-k 3 --out", tmp_path, name="kmeans", status=2)
    assert contents(tmp_path) == before
    kmeans(rows, out, "-k 3")
    assert len(kmeans(rows, out, "-k 5")[0]) == 5
    saved(out / "labels.npy", np.arange(7))
    assert "not from" in refusal(rows, "-k 3 --out", out, name="kmeans", status=2)
    assert "an input" in refusal(out / "centers.npy", "-k 2 --out", out, name="kmeans", status=2)


def test_it_goes_on_after_a_kill(tmp_path):
    x = features(100000, 32)
    rows, out = saved(tmp_path / "x.npy", x), tmp_path / "out"
    flags = f"-k 300 --iterations 40 --init {saved(tmp_path / 'start.npy', x[:300])}"
    words = command("kmeans", rows, flags, "--device cpu --out", out)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        # A pause makes a save due, however fast the machine is.
        next(line for line in process.stderr if "iteration 2/40" in line)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.6)
        (out / PROGRESS).unlink(missing_ok=True)
        process.send_signal(signal.SIGCONT)
        while not (out / PROGRESS).exists() and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    assert not (out / "labels.npy").exists()

    assert "unfinished" in refusal(
        rows, "-k 300 --iterations 0 --out", out, name="kmeans", status=2
    )
    x[123, 4] += 1
    other = saved(tmp_path / "other.npy", x)
    assert "other rows" in refusal(other, flags, "--out", out, name="kmeans", status=2)
    assert (
        "resuming after" in run("kmeans", rows, flags, "--threads 1 --device cpu --out", out).stderr
    )
    assert_same(results(out), kmeans(rows, tmp_path / "whole", flags))
    assert summary(out)["iterations"] == summary(tmp_path / "whole")["iterations"]
    assert not (out / PROGRESS).exists()


def peak_megabytes(*arguments):
    """A child counts its parent's peak as its own, so a small process starts it."""
    script = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    script += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    words = [sys.executable, "-c", script, *command("kmeans", *arguments)]
    return int(execute(words).stdout.split()[-1]) / 1024


@pytest.mark.parametrize(("kind", "order"), [("f4", "C"), ("f2", "F")])
def test_rows_larger_than_memory(tmp_path, kind, order):
    rows = saved(tmp_path / "x.npy", features(200000, 256).astype(kind, order=order))
    flags = (rows, "-k 200 --iterations 3 --device cpu --out")
    said = refusal(*flags, tmp_path / "none", "--memory 1M", name="kmeans")
    limit = int(re.search(r"needs about (\d+)M", said)[1]) + 16
    assert peak_megabytes(*flags, tmp_path / "small", f"--memory {limit}M") < limit
    assert peak_megabytes(*flags, tmp_path / "large") > limit
    assert_same(results(tmp_path / "small"), results(tmp_path / "large"))


def test_a_few_wide_rows_need_little_memory(tmp_path):
    rows = saved(tmp_path / "x.npy", features(8, 150000))
    assert len(kmeans(rows, tmp_path / "out", "-k 2 --memory 1G")[1]) == 8
