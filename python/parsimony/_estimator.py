"""What scikit-learn expects of a clusterer and transformer, without importing it."""

from __future__ import annotations

import inspect
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._rows import matrix_of

if TYPE_CHECKING:
    from typing_extensions import Self


class NotFittedError(ValueError, AttributeError):
    """Stands in for scikit-learn's, where that is not in use."""


def column_names(table: Any) -> NDArray[np.object_] | None:
    names = list(getattr(table, "columns", ()))
    return np.array(names, object) if names and all(isinstance(n, str) for n in names) else None


class Estimator:
    """Its parameters are the arguments of __init__, which only stores them."""

    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name in params.keys() - known.keys():
            raise ValueError(f"Invalid parameter {name!r}; the parameters are {', '.join(known)}")
        vars(self).update(params)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas" or "polars", `transform` returns that library's table."""
        if transform not in (None, "default", "pandas", "polars"):
            raise ValueError(
                f"transform must be 'default', 'pandas' or 'polars', not {transform!r}"
            )
        if transform:
            self._sklearn_output_config = {"transform": transform}  # a name that `clone` copies
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, parameter in inspect.signature(type(self)).parameters.items()
            if repr(getattr(self, name)) != repr(parameter.default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags("clusterer", TargetTags(False), TransformerTags(["float64", "float32"]))

    def _record_columns(self, table: ArrayLike, count: int) -> None:
        self.n_features_in_ = count
        vars(self).pop("feature_names_in_", None)
        if (names := column_names(table)) is not None:
            self.feature_names_in_ = names

    def _check_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError)
            raise error(f"this {type(self).__name__} is not fitted yet; call `fit` first")

    def _matrix_like_fitted(self, table: ArrayLike) -> NDArray[Any]:
        self._check_fitted()
        names, fitted = column_names(table), getattr(self, "feature_names_in_", None)
        if names is not None and fitted is not None and not np.array_equal(names, fitted):
            raise ValueError(f"X has the columns {list(names)}, and `fit` saw {list(fitted)}")
        matrix = matrix_of(table)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return matrix

    def _as_output(self, values: NDArray[Any], names: NDArray[np.object_], table: Any) -> Any:
        kind = getattr(self, "_sklearn_output_config", {}).get("transform")
        if kind is None and "sklearn" in sys.modules:
            kind = sys.modules["sklearn"].get_config().get("transform_output")
        if kind == "pandas":
            import pandas

            index = table.index if isinstance(table, pandas.DataFrame) else None
            return pandas.DataFrame(values, index, names, copy=False)
        if kind == "polars":
            import polars

            return polars.DataFrame(values, list(names), orient="row")
        return values
