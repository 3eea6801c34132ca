#!/usr/bin/env python3
"""Writes a pretrained timm model's features of CUB's birds, for parsimony-zeroshot --features."""

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image


def table(path: Path) -> dict[str, str]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return dict(line.strip().split(maxsplit=1) for line in lines if line.strip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds images.txt")
    parser.add_argument("out", type=Path, help="a .npy file")
    parser.add_argument("--model", default="resnet18.a1_in1k")
    arguments = parser.parse_args()

    model = timm.create_model(arguments.model, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    boxes = table(arguments.data / "bounding_boxes.txt")
    rows = []
    for number, name in table(arguments.data / "images.txt").items():
        left, top, width, height = map(float, boxes[number].split())
        image = Image.open(arguments.data / "images" / name).convert("RGB")
        bird = image.crop(
            (left, top, min(left + width, image.width), min(top + height, image.height))
        )
        with torch.no_grad():
            rows.append(model(transform(bird)[None])[0].numpy())
    np.save(arguments.out, np.stack(rows))


if __name__ == "__main__":
    main()
