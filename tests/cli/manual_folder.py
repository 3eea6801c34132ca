"""The working folder in which the manual's commands run, with small data and quick programs."""

import shlex
import shutil
import sys

import numpy as np
from helpers import BIN, ROOT, idx_bytes, scene, write_cifar, write_rows
from PIL import Image, ImageDraw, ImageOps

BIRDS = {"gull": 1, "hummingbird": 2, "puffin": 3}  # their rows in docs/images/names.jpg
CHECKOUT = ["benchmarks", "datasets", "examples", "experiments", "scripts"]
# These would change the machine or take minutes, so a block that needs one must say "not run".
REFUSED = ["sudo", "apt", "apt-get", "pip", "pip3", "make", "git", "wget", "curl", "srun", "sbatch"]

# Lines of shell that shorten a command. Of two values for a flag, the programs take the last.
# A command that leaves the recipe to the program must still do so, which --epochs allows and
# --steps and --image-size do not. 112 suits patches of 14 and of 16.
SMALL_IMAGES = """case " $* " in
  *" --image-size"* | *" --data data/"*) ;;
  *" --preset photos"* | *" --model "*" --data "* | *" --data "*" --model "*)
    set -- "$@" --image-size 112 ;;
esac"""
SMALL_SAMPLE = """case " $* " in
  *" --data"* | *" --labels"* | *" --config"* | *" --resume"*) ;;
  *) set -- "$@" --data "$(dirname "$0")/../../../data/mnist" ;;
esac"""
FEW_STEPS = """case " $* " in
  *" --steps 0 "* | *" --sweep steps "* | *" --sweep epochs "*) ;;
  *" --steps "*) set -- "$@" --steps 3 ;;
  *) set -- "$@" --epochs 1 ;;
esac"""
SHORTENED = {
    "parsimony-classify": [SMALL_IMAGES, SMALL_SAMPLE, FEW_STEPS],
    "parsimony-autoencoder": [SMALL_SAMPLE, FEW_STEPS],
    "parsimony-defects": ['set -- "$@" --image-size 112'],
}


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def photograph(name, column, mirrored=False):
    """Cut from a picture in the manual, since --names finds nothing to name in made-up ones."""
    with Image.open(ROOT / "docs/images/names.jpg") as sheet:
        assert sheet.size == (946, 552), "the picture was redrawn, so measure its cells again"
        x, y = 190 + 108 * column, 4 + 110 * BIRDS[name]
        image = sheet.crop((x, y, x + 104, y + 104))
    return ImageOps.mirror(image) if mirrored else image


def tile(number, cracked=False):
    grain = np.random.default_rng(number).integers(100, 160, (16, 16), np.uint8)
    image = Image.fromarray(grain).resize((64, 64), Image.BICUBIC)
    if cracked:
        ImageDraw.Draw(image).line((5, 10, 50, 60), fill=0, width=3)
    return image


def write_users_files(folder):
    labels = []
    for number in range(30):
        name = list(BIRDS)[number % 3]
        save(
            photograph(name, number // 3 % 6, number >= 18), folder / f"photos/{name}/{number}.jpg"
        )
        labels.append({"path": f"{name}/{number}.jpg", "label": name})
    write_rows(folder / "labels.csv", labels[:12])
    for number, name in enumerate(BIRDS, 100):
        save(photograph(name, 6), folder / f"new-photos/{name}/{number}.jpg")
    save(scene(200, 96), folder / "new-photos/other/200.jpg")
    save(photograph("puffin", 6, mirrored=True), folder / "bird.jpg")
    for number in range(8):
        save(tile(number), folder / f"good-tiles/{number}.png")
    save(tile(10), folder / "new-tiles/good/10.png")
    save(tile(11, cracked=True), folder / "new-tiles/cracked/11.png")
    np.save(folder / "rows.npy", np.random.default_rng(0).normal(size=(2000, 16)).astype("f4"))


def write_digits(folder):
    """These also stand in for the built-in sample, so there are enough for 100 clusters."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for split in ("train", "t10k"):
        images, labels = random.integers(0, 256, (150, 12, 12)), np.arange(150) % 10
        (folder / f"{split}-images-idx3-ubyte").write_bytes(idx_bytes(images))
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(idx_bytes(labels))


def write_script(path, *lines):
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]))
    path.chmod(0o755)


def write_programs(folder):
    folder.mkdir(parents=True)
    real = {path.name: path for path in BIN.resolve().iterdir()}
    for name, path in (real | {"python": sys.executable, "python3": sys.executable}).items():
        write_script(folder / name, *SHORTENED.get(name, []), f'exec {shlex.quote(str(path))} "$@"')
    for name in REFUSED:
        write_script(folder / name, f"echo 'a block with {name} must say \"not run\"' >&2; exit 1")


def write_working_folder(folder):
    """Its programs are in build/release/bin. It has copies of the checkout's scripts."""
    write_users_files(folder)
    write_cifar(folder / "data/cifar-10-batches-bin")  # so that download.sh fetches nothing
    write_digits(folder / "data/mnist")
    write_programs(folder / "build/release/bin")
    for part in CHECKOUT:
        shutil.copytree(ROOT / part, folder / part)
    return folder
