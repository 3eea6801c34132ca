#!/usr/bin/env python3
"""Sorts photographs from a few answers with timm and scikit-learn, as their user would.

usage: sorting_peer.py ask PHOTOS COUNT     writes features.npy and ask.csv
       sorting_peer.py sort PHOTOS OUT      reads them, once ask.csv has its labels
"""

import csv
import shutil
import sys
from pathlib import Path

import numpy as np


def ask(paths: list[Path], count: int) -> None:
    import timm
    import torch
    from PIL import Image
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    name = "vit_small_patch14_dinov2.lvd142m"
    model = timm.create_model(name, pretrained=True, num_classes=0, img_size=224).eval()
    prepare = timm.data.create_transform(224, interpolation="bicubic", crop_pct=1.0)
    has_bf16 = torch.cpu._is_avx512_bf16_supported()
    batches = []
    with torch.inference_mode(), torch.autocast("cpu", enabled=has_bf16):
        for first in range(0, len(paths), 16):
            images = [prepare(Image.open(path).convert("RGB")) for path in paths[first:][:16]]
            batches.append(model(torch.stack(images)).float().numpy())
    features = np.concatenate(batches)
    features = normalize(features - features.mean(0))
    np.save("features.npy", features)
    typical = KMeans(count, random_state=0).fit_transform(features).argmin(0)
    with open("ask.csv", "w", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *((paths[i].name, "") for i in typical)])


def sort(paths: list[Path], out: Path) -> None:
    from sklearn.linear_model import LogisticRegression

    features = np.load("features.npy")
    with open("ask.csv", newline="") as file:
        answers = {row["path"]: row["label"] for row in csv.DictReader(file)}
    known = [i for i, path in enumerate(paths) if path.name in answers]
    model = LogisticRegression(C=100).fit(features[known], [answers[paths[i].name] for i in known])
    for path, guess in zip(paths, model.predict(features), strict=True):
        folder = out / answers.get(path.name, guess)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)


if __name__ == "__main__":
    step, photos, last = sys.argv[1:]
    files = sorted(Path(photos).iterdir())
    ask(files, int(last)) if step == "ask" else sort(files, Path(last))
