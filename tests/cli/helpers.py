import csv
import json
import os
import pickle
import resource
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
BIN = Path(os.environ.get("PARSIMONY_BIN", ROOT / "build" / "release" / "bin"))
HUB = BIN.parent / "weights" / "hub"
ODD_NAMES = ('<b>&"x"', "=1+1")
CIFAR_FILES = [f"data_batch_{i}" for i in range(1, 6)] + ["test_batch"]


def command(name, *arguments):
    """A string is split at spaces. A path or a number is one argument."""
    words = [word for a in arguments for word in (a.split() if isinstance(a, str) else [str(a)])]
    return [str(BIN / f"parsimony-{name}"), *words]


def execute(words, status=0, **options):
    result = subprocess.run(
        [str(word) for word in words],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=800,
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def run(name, *arguments, **options):
    return execute(command(name, *arguments), **options)


def classify(*arguments, **options):
    return run("classify", "--no-report --device cpu", *arguments, **options)


def untrained(folder, *flags):
    """The --init that lets a run freeze a network's first weights."""
    classify(*flags, "--steps 0 --out", folder)
    return "--init", folder / "checkpoint.safetensors"


def inspect(*arguments):
    return json.loads(run("inspect", *arguments, "--json").stdout)


def refusal(*arguments, status=1, name="classify", **options):
    """The one message of a command that must fail."""
    lines = run(name, *arguments, status=status, **options).stderr.splitlines()
    messages = [line for line in lines if line.startswith(f"parsimony-{name}: ")]
    assert messages == lines[-1:]
    return messages[0]


def fetch_with(name, flags):
    """The programs fetch published files into the tests' own cache of the hub."""
    with tempfile.TemporaryDirectory() as folder:
        words = command(name, flags, "--device cpu --data", write_classes(Path(folder), count=1))
        fetch = subprocess.run(
            words, capture_output=True, text=True, env=os.environ | {"HF_HUB_CACHE": str(HUB)}
        )
    if "cannot download" in fetch.stderr:
        pytest.skip("the weights cannot be downloaded here")
    assert fetch.returncode == 0, fetch.stderr


def weights_of(model):
    pattern = f"models--*--{model}*/snapshots/*/model.safetensors"
    if not any(HUB.glob(pattern)):
        fetch_with("classify", f"--dry-run --test-share 0 --pretrained --model {model}")
    return next(HUB.glob(pattern))


def siglip_folder():
    pattern = "models--google--siglip*/snapshots/*/spiece.model"
    if not any(HUB.glob(pattern)):
        fetch_with("inspect", "similar anything")
    return next(HUB.glob(pattern)).parent


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def load_tensors(path):
    """Returns a safetensors file's arrays and its metadata."""
    data = path.read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    header, body = json.loads(data[8 : 8 + length]), data[8 + length :]
    metadata, types = header.pop("__metadata__", {}), {"F32": "<f4", "F64": "<f8", "I64": "<i8"}
    arrays = {
        name: np.frombuffer(body[slice(*t["data_offsets"])], types[t["dtype"]]).reshape(t["shape"])
        for name, t in header.items()
    }
    return arrays, metadata


def save_tensors(path, arrays, metadata):
    header, body = {"__metadata__": metadata}, b""
    for name, array in arrays.items():
        header[name] = {
            "dtype": array.dtype.kind.upper() + str(8 * array.itemsize),
            "shape": array.shape,
            "data_offsets": [len(body), len(body) + array.nbytes],
        }
        body += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + body)


def checkpoint(folder):
    return load_tensors(folder / "checkpoint.safetensors")[0]


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    return abs(actual - expected).max() / max(abs(expected).max(), 1e-30)


def fingerprint(data, out, *arguments):
    """A hash of the training pixels and labels as the engine read them, and the classes."""
    classify("--data", data, "--out", out, "--steps 0", *arguments)
    metadata = load_tensors(out / "checkpoint.safetensors")[1]
    return metadata["data_fingerprint"], json.loads(metadata["classes"])


def coloured_images(labels, side=32, seed=0):
    """Noise on one colour per class, as count x side x side x 3."""
    colours = np.random.default_rng(99).integers(0, 190, (200, 1, 1, 3))
    return (
        colours[labels] + np.random.default_rng(seed).integers(0, 60, (len(labels), side, side, 3))
    ).astype(np.uint8)


def scene(number, side=32, shift=0):
    """A picture of its own for each number. A shift makes another shot of it."""
    blobs = np.random.default_rng(number).integers(0, 256, (7, 7, 3), np.uint8)
    whole = Image.fromarray(blobs).resize((side + 4, side + 4), Image.BICUBIC)
    return whole.crop((shift, shift, shift + side, shift + side))


def write_scenes(folder, numbers, names="abcd"):
    """Their classes have nothing to do with what they show, so an honest score is chance."""
    for number in numbers:
        (folder / names[number % len(names)]).mkdir(parents=True, exist_ok=True)
        scene(number).save(folder / names[number % len(names)] / f"{number}.png")
    return folder


def rows_of(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows, encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def swap(a, b):
    aside = a.rename(a.with_suffix(".aside"))
    b.rename(a)
    aside.rename(b)


def cifar_batch(number):
    labels = np.arange(30) % 10
    return coloured_images(labels, seed=number).transpose(0, 3, 1, 2).reshape(30, -1), labels


def write_cifar(folder, dumps=None):
    """The binary version, or the Python version by dumps(dict)."""
    folder.mkdir(parents=True)
    for number, name in enumerate(CIFAR_FILES):
        pixels, labels = cifar_batch(number)
        if dumps:
            (folder / name).write_bytes(dumps({"labels": labels.tolist(), "data": pixels}))
        else:
            np.column_stack([labels.astype(np.uint8), pixels]).tofile(folder / f"{name}.bin")
    return folder


def python2_pickle(batch):
    """The opcodes of the published files, which Python 3 can no longer write."""

    def text(value):
        return (
            b"U" + bytes([len(value)]) if len(value) < 256 else b"T" + struct.pack("<I", len(value))
        ) + value

    def number(value):
        return b"M" + struct.pack("<H", value)

    data = batch["data"]
    dtype = (
        b"cnumpy\ndtype\nq\x03"
        + text(b"u1")
        + b"K\x00K\x01\x87R(K\x03"
        + text(b"|")
        + b"NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    )
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\nq\x02cnumpy\nndarray\nK\x00\x85"
        + text(b"b")
        + b"\x87R(K\x01"
    )
    array += (
        number(len(data)) + number(3072) + b"\x86" + dtype + b"\x89" + text(data.tobytes()) + b"tb"
    )
    labels = b"](" + b"".join(b"K" + bytes([label]) for label in batch["labels"]) + b"e"
    result = b"\x80\x02}q\x01(" + text(b"data") + array + text(b"labels") + labels + b"u."
    assert (pickle.loads(result, encoding="bytes")[b"data"] == data).all()
    return result


def idx_bytes(array):
    return (
        struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
        + array.astype(np.uint8).tobytes()
    )


def write_idx(folder, pattern="{}-idx{}-ubyte", pack=bytes):
    folder.mkdir(parents=True)
    labels = np.arange(40) % 4
    for seed, split in enumerate(("train", "t10k")):
        (folder / pattern.format(f"{split}-images", 3)).write_bytes(
            pack(idx_bytes(coloured_images(labels, 12, seed)[..., 0]))
        )
        (folder / pattern.format(f"{split}-labels", 1)).write_bytes(pack(idx_bytes(labels)))
    return folder


def write_classes(folder, names=("cat", "dog"), count=5, side=16, seed=0):
    for label, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for i, pixels in enumerate(coloured_images([label] * count, side, 1000 * seed + label)):
            Image.fromarray(pixels).save(folder / name / f"{i}.png")
    return folder


def write_cub(folder, classes=4, count=4, side=16):
    """In CUB-200-2011's layout, with a split of the classes in split.txt."""
    names = [f"{label + 1:03}.Bird_{label}" for label in range(classes)]
    write_classes(folder / "images", names, count, side)
    images = [(label, i) for label in range(classes) for i in range(count)]
    tables = {
        "classes.txt": names,
        "images.txt": [f"{names[label]}/{i}.png" for label, i in images],
        "image_class_labels.txt": [label + 1 for label, _ in images],
        "train_test_split.txt": [i % 2 for _, i in images],
        "bounding_boxes.txt": [f"2.0 3.0 {side - 2}.0 {side - 3}.0"] * len(images),
    }
    for name, rows in tables.items():
        (folder / name).write_text("".join(f"{i} {row}\n" for i, row in enumerate(rows, 1)))
    (folder / "attributes").mkdir()
    np.savetxt(
        folder / "attributes" / "class_attribute_labels_continuous.txt",
        np.random.default_rng(0).uniform(0, 100, (classes, 12)),
        "%.4f",
    )
    parts = np.split(np.arange(1, classes + 1), [classes // 2, 3 * classes // 4])
    (folder / "split.txt").write_text(
        "".join(
            f"{name} {' '.join(map(str, part))}\n"
            for name, part in zip(("train", "val", "test"), parts, strict=True)
        )
    )
    return folder
