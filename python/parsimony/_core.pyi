from typing import Any

import numpy as np
from numpy.typing import NDArray

version: str

class Error(RuntimeError): ...

class Watch:
    def collect(self) -> tuple[list[str], tuple[str, int, int, str, bool] | None]: ...
    def stop(self) -> None: ...

def set_checker(executable: str, /) -> None: ...
def conversion_of(npy: bytes, /) -> tuple[list[float], float]: ...
def kmeans(
    watch: Watch,
    x: NDArray[np.float32],
    k: int,
    iterations: int,
    start: NDArray[np.float32] | None,
    scores: bool,
    flags: dict[str, str],
) -> tuple[NDArray[np.float32], NDArray[np.int32], float, int]: ...
def image_paths(watch: Watch, paths: list[str], /) -> list[str]: ...
def embed(
    watch: Watch, paths: list[str], flags: dict[str, str], /
) -> tuple[NDArray[np.float32], list[str]]: ...
def group(
    watch: Watch,
    folder: str,
    groups: int,
    ask: int,
    out: str,
    labels: list[str],
    names: list[str],
    names_init: str,
    sort_into: str,
    flags: dict[str, str],
    /,
) -> dict[str, Any]: ...
def similar(
    watch: Watch,
    folder: str,
    image: str,
    words: str,
    top: int,
    names_init: str,
    flags: dict[str, str],
    /,
) -> list[tuple[str, float]]: ...
def is_defect_run(run: str, /) -> bool: ...
def predict(
    watch: Watch,
    run: str,
    best: bool,
    paths: list[str],
    top: int,
    without: list[int],
    rate: float | None,
    out: str,
    sort_into: str,
    flags: dict[str, str],
) -> tuple[str, list[str]]: ...
