"""The caller's arguments, checked and put as the compiled module takes them."""

import errno
import operator
import os
from collections.abc import Iterable, Mapping, Set
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]
Device = Literal["auto", "cpu", "cuda"]


class DeviceOptions(TypedDict, total=False):
    device: Device
    precision: Literal["auto", "fp32", "tf32", "bf16", "int8"]
    threads: int


class NetworkOptions(DeviceOptions, total=False):
    model: str
    image_size: int
    fit: Literal["stretch", "crop", "pad", "center"]
    bit_depth: int
    scaled_decoding: bool


def flags_of(options: Mapping[str, Any], allowed: type, **more: Any) -> dict[str, str]:
    """As they would be typed after a program's flags. None is left out."""
    known = allowed.__annotations__
    for name in options.keys() - known.keys():
        raise TypeError(f"there is no option {name!r}; the others are {', '.join(known)}")
    return {
        name.replace("_", "-"): str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in {**options, **more}.items()
        if value is not None
    }


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= value < 2**31:
        raise ValueError(f"{name} must be from {least} to {2**31 - 1}, not {value}")
    return operator.index(value)


def path_text(path: Path | None) -> str:
    """None becomes "", which the module takes for none."""
    if path is None:
        return ""
    text = os.fsdecode(path)
    if not text or "\0" in text:
        raise ValueError(f"{text!r} is not a path")
    return text


def weights_text(weights: Path | None) -> str | None:
    """What cannot be a name on the hub must be on the disk."""
    text = path_text(weights)
    if text.startswith(("/", ".", "runs/", "data/")) or text.endswith(".safetensors"):
        os.stat(text)
    return text or None


def existing(paths: Paths) -> list[str]:
    # A table or a dictionary would give its keys, and a set has no order for the results to follow.
    if isinstance(paths, Mapping | Set) or hasattr(paths, "columns"):
        raise TypeError(f"give a path or a list of paths, and not a {type(paths).__name__}")
    several = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
    texts = [os.fsdecode(path) for path in several]
    for text in texts:
        os.stat(text)
    return texts


def existing_folder(path: Path) -> str:
    (text,) = existing([path])
    if not os.path.isdir(text):
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), text)
    return text
