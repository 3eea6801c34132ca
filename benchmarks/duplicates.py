#!/usr/bin/env python3
"""How many of parsimony-group's duplicates are true, and how many of the true ones it finds.

    duplicates.py BIN WEIGHTS WORK PHOTOS... [--seed N] [--count N]

It builds a set in WORK from folders of photographs, and draws scanned pages, forms, screenshots and
blank frames. A third of each kind gets a copy that is resized, saved anew or edited.
"""

import argparse
import csv
import random
import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont
from PIL.Image import Image as Picture

FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf"


def words(count: int) -> str:
    letters = "eeettaaoonnissrhldcumfpgwybv"
    return " ".join("".join(random.choices(letters, k=random.randint(2, 9))) for _ in range(count))


def write(image: Picture, place: tuple[int, int], text: str, size: int, ink: str = "black") -> None:
    ImageDraw.Draw(image).text(place, text, ink, ImageFont.truetype(FONT, size))


def with_noise(levels: np.ndarray, deviation: float) -> Picture:
    noise = np.random.default_rng(random.getrandbits(32)).normal(0, deviation, levels.shape)
    return Image.fromarray((levels + noise).clip(0, 255).astype(np.uint8))


def page() -> Picture:
    image = Image.new("L", (850, 1100), 245)
    for top in range(90, 1010, 22):
        write(image, (80, top), words(20)[:88], 15)
    return with_noise(
        np.asarray(image.rotate(random.uniform(-0.4, 0.4), Image.BICUBIC, fillcolor=245)), 3
    )


def form() -> Picture:
    """They differ only in three numbers."""
    image = Image.new("L", (850, 1100), 255)
    write(image, (80, 60), "INVOICE", 48)
    for row, name in enumerate(("Number", "Goods", "Delivery", "Tax", "Terms", "Total")):
        ImageDraw.Draw(image).rectangle(
            (80, 200 + 60 * row, 770, 260 + 60 * row), outline=0, width=2
        )
        write(image, (100, 220 + 60 * row), name, 18)
        write(
            image,
            (600, 220 + 60 * row),
            str(random.randint(1000, 99999) if row in (0, 1, 5) else 20),
            18,
        )
    return image


def screenshot() -> Picture:
    """One program's window, with a few other lines in it."""
    image = Image.new("RGB", (1280, 800), "white")
    ImageDraw.Draw(image).rectangle((0, 0, 1280, 50), "#24507a")
    ImageDraw.Draw(image).rectangle((0, 50, 240, 800), "#e6e9ee")
    write(image, (20, 12), "Mail    File    Edit    View    Help", 20, "white")
    for row, name in enumerate(("Inbox", "Drafts", "Sent", "Archive", "Junk")):
        write(image, (30, 80 + 36 * row), name, 16)
    for row in range(random.randint(1, 8)):
        write(image, (280, 90 + 30 * row), words(random.randint(3, 12)), 15)
    return image


def blank() -> Picture:
    """A lens cap or a wall: one level, with a sensor's noise or without."""
    level = np.full(
        (480, 640, 3), random.sample(range(0, 256, 5), 3) if random.random() < 0.5 else 6
    )
    return with_noise(level, 3 if level.max() == 6 else random.choice((0, 2)))


def scaled(image: Picture, factor: float) -> Picture:
    size = (round(image.width * factor), round(image.height * factor))
    return image.resize(size, random.choice((Image.BILINEAR, Image.BICUBIC, Image.LANCZOS)))


def cropped(image: Picture) -> Picture:
    left, top, right, bottom = (random.uniform(0, 0.05) * side for side in image.size * 2)
    return image.crop((int(left), int(top), int(image.width - right), int(image.height - bottom)))


def stamped(image: Picture) -> Picture:
    image = image.copy()
    write(image, (image.width // 20, image.height * 9 // 10), "© 2024", image.height // 16, "white")
    return image


EDITS: dict[str, Callable[[Picture], Picture]] = {
    "saved anew": lambda image: image,
    "smaller": lambda image: scaled(image, random.uniform(0.4, 0.9)),
    "larger": lambda image: scaled(image, random.uniform(1.1, 1.6)),
    "cropped": cropped,
    "brightness": lambda image: ImageEnhance.Brightness(image).enhance(random.uniform(0.85, 1.15)),
    "contrast": lambda image: ImageEnhance.Contrast(image).enhance(random.uniform(0.85, 1.2)),
    "colour": lambda image: ImageEnhance.Color(image).enhance(random.uniform(0.8, 1.3)),
    "sharper": lambda image: image.filter(ImageFilter.UnsharpMask(1, 60)),
    "stamped": stamped,
}


def build(folder: Path, photographs: list[Path], count: int) -> None:
    """A file is called KIND-NUMBER, and its copy KIND-NUMBER+EDIT."""
    kinds: dict[str, list[Picture]] = {
        source.name: [
            Image.open(path).convert("RGB")
            for path in random.sample(sorted(source.rglob("*.jpg")), count)
        ]
        for source in photographs
    }
    for make, share in ((page, 4), (form, 12), (screenshot, 4), (blank, 12)):
        kinds[make.__name__] = [make() for _ in range(count // share)]
    folder.mkdir(parents=True)
    for kind, images in kinds.items():
        edits = list(EDITS)[
            : 3 if kind == "blank" else 9 if kind in (p.name for p in photographs) else 8
        ]
        for number, image in enumerate(images):
            image.save(folder / f"{kind}-{number}.png", compress_level=1)
            if number % 3 == 0:
                edit = random.choice(edits)
                EDITS[edit](image).save(
                    folder / f"{kind}-{number}+{edit}.jpg", quality=random.randint(60, 95)
                )


def score(folder: Path, table: Path) -> None:
    with table.open(encoding="utf-8-sig") as file:
        pairs = [
            {Path(row[key]).stem for key in ("path", "duplicate_of")}
            for row in csv.DictReader(file)
        ]
    false = [sorted(pair) for pair in pairs if len({name.split("+")[0] for name in pair}) > 1]
    copies = [path.stem for path in folder.glob("*+*")]
    missed = [name for name in copies if {name, name.split("+")[0]} not in pairs]
    print(f"{len(list(folder.iterdir()))} images")
    print(f"{len(pairs) - len(false)} of {len(pairs)} listed pairs are true")
    print(f"{len(copies) - len(missed)} of {len(copies)} true pairs are found")
    print(
        "false:",
        false,
        "\nmissed:",
        dict(Counter(name.rsplit("-", 1)[0] + ", " + name.split("+")[1] for name in missed)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for name in ("bin", "weights", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=360, help="photographs from each folder")
    given = parser.parse_args()
    random.seed(given.seed)
    images, out = given.work / "images", given.work / "groups"
    if not images.exists():
        build(images, given.photos, given.count)
    command = [
        given.bin / "parsimony-group",
        "--data",
        images,
        "--init",
        given.weights,
        "--out",
        out,
    ]
    subprocess.run(command, check=True)
    score(images, out / "duplicates.csv")


if __name__ == "__main__":
    main()
