"""parsimony-group --names beside SigLIP on every image. usage: names.py FOLDER [SEEDS]

FOLDER holds class folders, whose names are the words. The peer is `transformers`' model. Each seed
draws which classes are small, which are absent, and which are left without a name. An image that is
called unknown counts as wrong, unless its class has no name.
"""

import csv
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

import torch
import transformers
from PIL import Image

MODEL = "google/siglip-base-patch16-224"


@torch.no_grad()
def peers_logits(files: list[Path], names: list[str]) -> dict[Path, dict[str, float]]:
    model = transformers.SiglipModel.from_pretrained(MODEL)
    prepare = transformers.AutoProcessor.from_pretrained(MODEL)
    texts = ["a photo of a " + re.sub("[-_]", " ", name) for name in names]
    words = model.text_model(**prepare(text=texts, padding="max_length", return_tensors="pt"))
    logits: dict[Path, dict[str, float]] = {}
    for start in range(0, len(files), 8):
        some = files[start : start + 8]
        pixels = prepare(images=[Image.open(f).convert("RGB") for f in some], return_tensors="pt")
        images = model.vision_model(**pixels).pooler_output
        rows = torch.cosine_similarity(images[:, None], words.pooler_output[None], dim=2).tolist()
        logits |= {f: dict(zip(names, row, strict=True)) for f, row in zip(some, rows, strict=True)}
    return logits


def drawn(folder: Path, kind: str, seed: int) -> tuple[list[Path], list[str]]:
    """The images, and the names that are given."""
    draw = random.Random(seed)
    names = sorted(path.name for path in folder.iterdir())
    draw.shuffle(names)
    files = []
    for rank, name in enumerate(names[: len(names) // 2] if kind == "half absent" else names):
        own = sorted((folder / name).iterdir())
        share = 0.1 ** (rank / (len(names) - 1)) if kind == "skewed" else 1
        files += draw.sample(own, max(2, round(share * len(own))))
    return files, names[: 2 * len(names) // 3] if kind == "a third unnamed" else names


def our_guesses(files: list[Path], names: list[str], seed: int) -> tuple[list[str], float]:
    with tempfile.TemporaryDirectory() as scratch:
        data, out = Path(scratch, "data"), Path(scratch, "out")
        data.mkdir()
        for number, file in enumerate(files):
            (data / f"{number:05}{file.suffix}").symlink_to(file.resolve())
        flags = ["--data", str(data), "--out", str(out), "--seed", str(seed)]
        log = subprocess.run(
            ["parsimony-group", *flags, "--names", ",".join(names)],
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        with (out / "named.csv").open(encoding="utf-8-sig") as table:
            labels = [row["label"] for row in csv.DictReader(table)]
    return labels, int(re.findall(r"asked about (\d+)", log)[0]) / len(files)


def main(folder: Path, seeds: int) -> None:
    logits = peers_logits(sorted(folder.glob("*/*")), [path.name for path in folder.iterdir()])
    for kind in ("all", "skewed", "half absent", "a third unnamed"):
        ours, peers, asked, caught = [], [], [], []
        for seed in range(seeds):
            files, names = drawn(folder, kind, seed)
            labels, share = our_guesses(files, names, seed)
            pairs = list(zip(files, labels, strict=True))
            named = [(file, label) for file, label in pairs if file.parent.name in names]
            ours.append(mean(label == file.parent.name for file, label in named))
            peers.append(
                mean(
                    max(names, key=logits[file].__getitem__) == file.parent.name
                    for file, _ in named
                )
            )
            asked.append(share)
            caught += [not label for file, label in pairs if file.parent.name not in names]
        unknown = f"; {mean(caught):.0%} of the unnamed are unknown" if caught else ""
        print(
            f"{kind}: {mean(ours):.1%} right, for the peer's {mean(peers):.1%}; "
            f"asked about {mean(asked):.1%}, at most {max(asked):.1%}{unknown}",
            flush=True,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 5)
