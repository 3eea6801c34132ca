"""IDX and CIFAR files as people have them."""

import gzip
import os
import pickle
import resource
import struct
import tarfile

import numpy as np
import pytest
from helpers import (
    checkpoint,
    cifar_batch,
    classify,
    fingerprint,
    limited,
    python2_pickle,
    refusal,
    relative_error,
    summary,
    write_cifar,
    write_idx,
)


@pytest.mark.parametrize(
    ("below", "pattern", "pack"),
    [
        ("", "{}-idx{}-ubyte.gz", gzip.compress),
        ("", "{}.idx{}-ubyte", bytes),
        ("", "{}-idx{}-ubyte.gz", bytes),
        ("MNIST/raw", "{}-idx{}-ubyte", bytes),
    ],
)
def test_idx_variants_are_the_same_data(tmp_path, below, pattern, pack):
    write_idx(tmp_path / "variant" / below, pattern, pack)
    assert fingerprint(tmp_path / "variant", tmp_path / "a") == fingerprint(
        write_idx(tmp_path / "plain"), tmp_path / "b"
    )


def resaved(protocol, key=str):
    return lambda batch: pickle.dumps({key(name): value for name, value in batch.items()}, protocol)


@pytest.mark.parametrize(
    "dumps",
    [None, python2_pickle, resaved(2), resaved(3), resaved(4), resaved(4, str.encode), resaved(5)],
)
def test_cifar_versions_are_the_same_data(tmp_path, cifar, dumps):
    write_cifar(tmp_path / "above" / "cifar", dumps)
    assert fingerprint(tmp_path / "above", tmp_path / "a") == fingerprint(cifar, tmp_path / "b")


def test_the_mean_image_is_the_training_images(trained):
    pixels = np.concatenate([cifar_batch(number)[0] for number in range(5)])
    assert (
        relative_error(checkpoint(trained)["input.mean"], pixels.mean(0).reshape(3, 32, 32)) < 1e-6
    )


def test_cifar_100_takes_the_fine_labels(tmp_path):
    pixels, labels = cifar_batch(0)
    for version in ("binary", "python"):
        (tmp_path / version).mkdir()
    for split in ("train", "test"):
        np.column_stack([labels, labels + 90, pixels]).astype(np.uint8).tofile(
            tmp_path / "binary" / f"{split}.bin"
        )
        batch = {
            "coarse_labels": labels.tolist(),
            "fine_labels": (labels + 90).tolist(),
            "data": pixels,
        }
        (tmp_path / "python" / split).write_bytes(pickle.dumps(batch))
    binary = fingerprint(tmp_path / "binary", tmp_path / "a")
    assert binary == fingerprint(tmp_path / "python", tmp_path / "b")
    assert len(binary[1]) == 100


def test_nothing_in_a_pickle_runs(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    data = write_cifar(tmp_path / "data", lambda batch: pickle.dumps(batch | {"data": Trap()}))
    assert "mkdir" in refusal("--dry-run --data", data)
    assert not (tmp_path / "ran").exists()


WEB_PAGE = b"<!DOCTYPE html><html><title>404</title></html>"


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("train-images-idx3-ubyte.gz", lambda _: WEB_PAGE, "HTML"),
        ("train-images-idx3-ubyte.gz", lambda old: old[:-99], "cut off"),
        ("t10k-images-idx3-ubyte.gz", lambda old: gzip.decompress(old)[:-1], "cut off"),
        ("t10k-labels-idx1-ubyte.gz", lambda old: gzip.decompress(old)[:-1] + b"\x63", "label 99"),
        (
            "train-labels-idx1-ubyte.gz",
            lambda old: gzip.decompress(old)[:-1] + b"\xff",
            "label 255",
        ),
        (
            "train-images-idx3-ubyte.gz",
            lambda _: struct.pack(">4I", 0x803, 10**6, 2000, 2000),
            "4000000000000 bytes, and the limit",
        ),
        ("data_batch_3.bin", lambda old: old[:-1], "cut off"),
        ("test_batch.bin", lambda old: b"\x0a" + old[1:], "label 10"),
        ("data_batch_2.bin", lambda _: WEB_PAGE, "HTML"),
    ],
)
def test_a_damaged_file_is_named_with_its_cause(tmp_path, name, damage, cause):
    data = (
        write_cifar(tmp_path / "data")
        if name.endswith(".bin")
        else write_idx(tmp_path / "data", "{}-idx{}-ubyte.gz", gzip.compress)
    )
    (data / name).write_bytes(damage((data / name).read_bytes()))
    message = refusal(
        "--device cpu --data",
        data,
        "--out",
        tmp_path / "run",
        preexec_fn=limited(resource.RLIMIT_DATA, 1 << 30),
    )
    assert name in message and cause in message
    assert not (tmp_path / "run").exists()


def test_missing_and_packed_data(tmp_path, cifar):
    assert "no such folder" in refusal("--dry-run --data", tmp_path / "absent")
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as archive:
        archive.add(cifar, "cifar")
    for data in (tmp_path, tmp_path / "cifar.tar.gz"):
        assert "cifar.tar.gz: is an archive that is still packed" in refusal(
            "--dry-run --data", data
        )
    (write_cifar(tmp_path / "data") / "data_batch_4.bin").unlink()
    assert "data_batch_4.bin: is missing" in refusal("--dry-run --data", tmp_path / "data")


def test_a_model_too_large_for_memory_is_refused(tmp_path, cifar):
    message = refusal(
        "--device cpu --batch 30000 --data",
        cifar,
        "--out",
        tmp_path / "run",
        preexec_fn=limited(resource.RLIMIT_DATA, 1 << 30),
    )
    assert "MB of memory, and the limit" in message


def test_validation_and_labeled_subsets(tmp_path, cifar):
    classify(
        "--data",
        cifar,
        "--out",
        tmp_path,
        "--steps 2 --validation 0.2 --labeled 20 --cluster sample",
    )
    counts = [
        summary(tmp_path)[f"{part}_count"] for part in ("train", "unlabeled", "validation", "test")
    ]
    assert counts == [20, 100, 30, 30]
