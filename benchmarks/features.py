#!/usr/bin/env python3
"""dinov2-small's features beside PyTorch and ONNX Runtime, in milliseconds an image.

usage: features.py BIN WEIGHTS.safetensors [PHOTOGRAPHS]

The network alone is timed at a batch of 16, in turns, and each line has the best turn. With a
folder, all of `parsimony-group` is timed too, from an empty cache, beside the features alone of
PyTorch with a DataLoader. If that folder does not exist, it is filled with 12-megapixel JPEGs.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import torch  # isort: skip  (before ONNX Runtime, so that its C++ library is the one that loads)
import numpy as np
import onnxruntime
from onnxruntime.quantization import quantize_dynamic
from PIL import Image
from torch import Tensor
from torchvision.transforms import v2
from transformer_peer import BATCH, Classifier

TURNS, PHOTOGRAPHS = 3, 320


def milliseconds(work: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(work, number=1, repeat=3)) / BATCH


def our_network(programs: Path, case: str) -> float:
    flags = ["--device=cpu", "--benchmark_format=json", "--benchmark_min_time=1"]
    words = [str(programs / "parsimony-bench"), *flags, f"--benchmark_filter=^{case}/manual_time"]
    (row,) = json.loads(subprocess.check_output(words, stderr=subprocess.DEVNULL))["benchmarks"]
    return float(row["median_ms"]) / BATCH


def time_networks(programs: Path, folder: Path) -> None:
    model, x = Classifier().eval(), torch.randn(BATCH, 3, 224, 224)
    files = {"ONNX Runtime": folder / "fp32.onnx", "ONNX Runtime, int8": folder / "int8.onnx"}
    torch.onnx.export(model, (x,), files["ONNX Runtime"], input_names=["x"], dynamo=False)
    quantize_dynamic(*files.values(), op_types_to_quantize=["MatMul"], per_channel=True)
    ways = {
        "Parsimony": partial(our_network, programs, "features/dinov2-small"),
        "Parsimony, int8": partial(our_network, programs, "features/dinov2-small/int8"),
        "PyTorch": partial(milliseconds, partial(model, x)),
    }
    for name, file in files.items():
        session = onnxruntime.InferenceSession(file)
        ways[name] = partial(milliseconds, partial(session.run, None, {"x": x.numpy()}))
    turns = [{name: way() for name, way in ways.items()} for _ in range(TURNS)]
    for name in ways:
        print(f"{name}: {min(turn[name] for turn in turns):.1f}")


def write_photographs(folder: Path) -> None:
    """Each is a scene of its own, under a grain that gives the file a phone's 2 to 3 MB."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)

    def noise(height: int, deviation: float) -> Image.Image:
        levels = random.normal(128, deviation, (height, height * 4 // 3, 3)).clip(0, 255)
        return Image.fromarray(levels.astype(np.uint8)).resize(
            (4000, 3000), Image.Resampling.BILINEAR
        )

    grain = Image.blend(noise(3000, 14), noise(600, 30), 0.5)
    for number in range(PHOTOGRAPHS):
        scene = noise(3 + number % 16, 200)
        Image.blend(scene, grain, 0.5).save(folder / f"{number}.jpg", quality=92)


class Photographs(torch.utils.data.Dataset[Tensor]):
    def __init__(self, folder: Path, drafts: bool) -> None:
        self.files, self.drafts = sorted(folder.rglob("*.jpg")), drafts
        resize = v2.Resize(256, v2.InterpolationMode.BICUBIC)
        self.frame = v2.Compose([resize, v2.CenterCrop(224), v2.PILToTensor()])

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, number: int) -> Tensor:
        image = Image.open(self.files[number])
        if self.drafts:
            image.draft("RGB", (512, 512))
        return self.frame(image.convert("RGB")) / 255


def time_folder(programs: Path, weights: Path, photographs: Path, folder: Path) -> None:
    def report(name: str, work: Callable[[], object]) -> None:
        start = time.perf_counter()
        work()
        count = len(Photographs(photographs, False))
        print(f"{name}: {1000 * (time.perf_counter() - start) / count:.1f}")

    for precision in ("auto", "fp32"):
        words = [programs / "parsimony-group", "--data", photographs, "--init", weights]
        words += ["--device=cpu", f"--precision={precision}", "--out", folder / precision]
        environment = os.environ | {"XDG_CACHE_HOME": str(folder / f"cache-{precision}")}
        run = partial(subprocess.run, words, env=environment, check=True, capture_output=True)
        report(f"parsimony-group --precision {precision}", run)
    model = Classifier().eval()

    def features_of(batches: Iterable[Tensor]) -> Tensor:
        return torch.cat([model(batch) for batch in batches])

    for drafts in (False, True):
        images = Photographs(photographs, drafts)
        loader = torch.utils.data.DataLoader(images, BATCH, num_workers=torch.get_num_threads())
        report(f"PyTorch{', with draft()' * drafts}", partial(features_of, loader))


def main() -> None:
    programs, weights, *photographs = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        time_networks(programs, Path(folder))
        for one in photographs:
            if not one.exists():
                write_photographs(one)
            time_folder(programs, weights, one, Path(folder))


if __name__ == "__main__":
    main()
