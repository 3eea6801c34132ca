"""What the export needs from a run's folder. docs/runs.md describes the files."""

import json
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


class CannotExport(Exception):
    pass


class Tensors(dict[str, np.ndarray]):
    """A safetensors file, with its metadata in `about`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            data = memoryview(path.read_bytes())
            (length,) = struct.unpack_from("<Q", data)
            header, body = json.loads(bytes(data[8 : 8 + length])), data[8 + length :]
            self.about: dict[str, str] = header.pop("__metadata__", {})
            for name, entry in header.items():
                if kind := {"F32": "<f4", "F16": "<f2"}.get(entry["dtype"]):
                    values: np.ndarray = np.frombuffer(body[slice(*entry["data_offsets"])], kind)
                    self[name] = values.reshape(entry["shape"]).astype(np.float32, copy=False)
        except (ValueError, KeyError, struct.error) as error:
            raise CannotExport(f"{path} is damaged, or is not a safetensors file") from error

    def __missing__(self, name: str) -> np.ndarray:
        raise CannotExport(f"{self.path} has no float32 or float16 tensor called {name}")


@dataclass
class Run:
    model: str
    weights: Tensors
    image: tuple[int, int, int]  # height, width and channels
    settings: dict[str, str]  # by their flags' names
    classes: list[str]  # none for a defect run
    fitted: Tensors | None  # the centres of the classes, or those of the good patches

    @property
    def precision(self) -> str:
        return self.settings.get("precision", "")

    @property
    def reading(self) -> dict[str, Any]:
        """The arguments for pixels_of. Runs of earlier releases lack some settings."""
        height, width, channels = self.image
        return {
            "side": height if height == width else [height, width],
            "fit": self.settings.get("fit", "stretch"),
            "bit_depth": int(self.settings.get("bit-depth", 0)) or 16,
            "scaled": self.settings.get("scaled-decoding") == "true",
            "bicubic": not self.model.startswith(("cifarnet", "alexnet")),
            "grey": channels == 1,
        }


def best_weights(folder: Path, last: Tensors) -> Tensors:
    if any(name.endswith(".concepts") for name in last):
        raise CannotExport("--best: this run gets its concepts after its last step; leave it out")
    if not (folder / "best.safetensors").exists():
        raise CannotExport(
            f"{folder} has no best.safetensors: that takes validation images and --evaluate-every"
        )
    best = Tensors(folder / "best.safetensors")
    if "frozen_in" in best.about:
        if any(
            best.about[key] != last.about.get(key) for key in ("init_digest", "data_fingerprint")
        ):
            raise CannotExport(f"{best.path} and {last.path} are of different runs")
        best.update(last | best)
    return best


def class_centers(path: Path, weights: Tensors) -> Tensors | None:
    """A run that has been trained further may still have the centres of an earlier step."""
    if not path.exists():
        return None
    centers = Tensors(path)
    step = centers.about.get("class_centers_of", "").partition(" ")[0]
    return centers if step == weights.about["step"] else None


def read_classifier(folder: Path, best: bool) -> Run:
    weights = Tensors(folder / "checkpoint.safetensors")
    if best:
        weights = best_weights(folder, weights)
    about = weights.about
    if "image_shape" not in about:
        raise CannotExport(f"{weights.path} was not written by a run")
    config = (folder / "config.toml").read_text(errors="replace")
    settings = dict(re.findall(r'^([\w-]+) *= *"?([\w.-]*)', config, re.MULTILINE))
    settings["bit-depth"] = about.get("bit_depth", "16")
    centers = class_centers(folder / f"{'best-' * best}class-centers.safetensors", weights)
    image, classes = json.loads(about["image_shape"]), json.loads(about["classes"])
    return Run(about["model"], weights, tuple(image), settings, classes, centers)


def read_defect_run(folder: Path) -> Run:
    fitted, weights = (Tensors(folder / f"{name}.safetensors") for name in ("defects", "backbone"))
    if fitted.about["defects_version"] != "1":
        raise CannotExport(f"{fitted.path} was written by a later release")
    side = int(fitted.about["image-size"]) or 32
    image = json.loads(weights.about.get("image_shape", "null")) or (side, side, 3)
    return Run(fitted.about["model"], weights, tuple(image), fitted.about, [], fitted)


def read_run(folder: Path, best: bool = False) -> Run:
    if (folder / "defects.safetensors").exists():
        if best:
            raise CannotExport(f"--best is for classifiers, and {folder} finds defects")
        return read_defect_run(folder)
    if not (folder / "checkpoint.safetensors").exists():
        raise CannotExport(f"{folder} is not a run's folder: it has no checkpoint.safetensors")
    return read_classifier(folder, best)
