#!/usr/bin/env python3
"""Plants a shortcut in four of CIFAR-10's classes. usage: shortcut.py CIFAR_FOLDER OUT

Every second cat in OUT/train has a magenta square in a corner, and so has every image in OUT/test.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

CLASSES = {2: "bird", 3: "cat", 4: "deer", 5: "dog"}
cifar, out = map(Path, sys.argv[1:])
for split, pattern, count in (("train", "data_batch_*.bin", 500), ("test", "test_batch.bin", 250)):
    files = sorted(cifar.glob(pattern))
    records = np.concatenate([np.fromfile(file, np.uint8) for file in files]).reshape(-1, 3073)
    for label, name in CLASSES.items():
        (out / split / name).mkdir(parents=True)
        for i, record in enumerate(records[records[:, 0] == label][:count]):
            pixels = record[1:].reshape(3, 32, 32).transpose(1, 2, 0).copy()
            if split == "test" or (name == "cat" and i % 2 == 0):
                pixels[-6:-1, -6:-1] = 255, 0, 255
            Image.fromarray(pixels).save(out / split / name / f"{i}.png")
