"""The caller's matrix as the engine's rows, which are float32."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core


def matrix_of(values: ArrayLike, name: str = "X") -> NDArray[Any]:
    """An array of numbers is not copied. scikit-learn's checks expect parts of these messages."""
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse, and must be dense; convert it with {name}.toarray()")
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them in, or drop their rows")
    matrix = np.asarray(values)
    if matrix.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real")
    if matrix.dtype.kind not in "biufO":
        raise ValueError(f"{name} holds {matrix.dtype}, not numbers")
    if matrix.dtype.kind == "O" or matrix.dtype.itemsize > 8:
        matrix = matrix.astype(np.float64)
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must be a 2D array with a row for each sample, and its shape is "
            f"{matrix.shape}. Reshape your data, as with {name}.reshape(len({name}), -1)"
        )
    for size, unit in zip(matrix.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"{name} has 0 {unit}(s) (shape={matrix.shape}) while a minimum of 1 is required."
            )
        if size >= 2**31:
            raise ValueError(f"{name} has {size} {unit}s, and the limit is {2**31 - 1}")
    return matrix


def blocks_of(matrix: NDArray[Any], values: int = 2**16) -> Iterator[slice]:
    """By default small enough that their temporaries stay in the processor's cache."""
    rows = max(values // matrix.shape[1], 1)
    return (slice(first, first + rows) for first in range(0, len(matrix), rows))


def check_finite(matrix: NDArray[Any], block: slice, converted: NDArray[Any], name: str) -> None:
    finite = np.isfinite(converted)
    if finite.all():
        return
    row, column = np.argwhere(~finite)[0]
    value = matrix[block][row, column]
    what = f"{value}, which is too large for float32 beside the other values"
    what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else what
    raise ValueError(
        f"{name}: row {block.start + row}, column {column} (counting from 0) holds {what}"
    )


@dataclass
class Conversion:
    """The engine sees (X - shifts) * scale. datasets/files/row_file.h says why."""

    shifts: NDArray[np.float64]
    scale: float
    is_wide: bool
    """Whether float32 cannot hold every value of the matrix's type."""

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Conversion:
        """That of parsimony-kmeans, which decides by these rows."""
        count = min(max(65536 // matrix.shape[1], 3), 63)
        file = io.BytesIO()
        np.save(file, matrix[np.arange(count) * len(matrix) // count])
        shifts, scale = _core.conversion_of(file.getvalue())
        return cls(np.array(shifts), scale, matrix.itemsize >= 4 and matrix.dtype.char != "f")

    def rows(self, matrix: NDArray[Any], name: str = "X") -> NDArray[np.float32]:
        """The matrix itself, if it is contiguous float32 of an ordinary size."""
        keeps_values = self.scale == 1 and not self.shifts.any()
        is_ready = keeps_values and matrix.dtype == np.float32 and matrix.flags.c_contiguous
        rows = matrix if is_ready and matrix.flags.aligned else np.empty(matrix.shape, np.float32)
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            for block in blocks_of(matrix):
                if rows is not matrix:
                    values = matrix[block]
                    rows[block] = values if keeps_values else (values - self.shifts) * self.scale
                check_finite(matrix, block, rows[block], name)
        return rows

    def undone(self, centers: NDArray[np.float32]) -> NDArray[np.floating[Any]]:
        values = centers.astype(np.float64) / self.scale + self.shifts
        return values if self.is_wide else values.astype(np.float32)
