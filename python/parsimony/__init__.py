"""Sorts, names and checks photographs, and clusters any matrix. docs/python.md is the guide."""

import parsimony_programs

from . import _core
from ._core import Error
from ._images import Groups, Run, UnreadableImages, embed, group, image_paths, load, similar
from ._kmeans import KMeans

__all__ = [
    "Error",
    "Groups",
    "KMeans",
    "Run",
    "UnreadableImages",
    "embed",
    "group",
    "image_paths",
    "load",
    "similar",
]
__version__: str = _core.version

_core.set_checker(parsimony_programs.EXECUTABLE)
