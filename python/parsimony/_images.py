"""The jobs on image files. Each is the function that the program of that name calls."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import (
    DeviceOptions,
    NetworkOptions,
    Path,
    Paths,
    existing,
    existing_folder,
    flags_of,
    path_text,
    weights_text,
    whole_number,
)
from ._job import run

if TYPE_CHECKING:
    from typing_extensions import Unpack


class UnreadableImages(OSError):
    """Some files are damaged, or are not images. `problems` has a line about each."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        more = len(self.problems) - 5
        return "\n".join(self.problems[:5] + [f"and {more} more"] * (more > 0))


def image_paths(paths: Paths, *, verbose: bool = True) -> list[str]:
    """The files that `embed` and `predict` take from these files and folders, in their order."""
    return run(_core.image_paths, existing(paths), verbose=verbose)


def embed(
    paths: Paths,
    init: Path | None = None,
    *,
    verbose: bool = True,
    **options: Unpack[NetworkOptions],
) -> NDArray[np.float32]:
    """A row of features for each image, in the order of `image_paths(paths)`.

    `init` is a file of weights, a hub name or a run's folder. By default, dinov2-small's published
    weights are fetched once. If a file cannot be read, this raises `UnreadableImages`.
    """
    flags = flags_of(options, NetworkOptions, init=weights_text(init))
    files = existing(paths)
    if not files:
        raise ValueError("there are no paths to embed")
    features, unreadable = run(_core.embed, files, flags, verbose=verbose)
    if unreadable:
        raise UnreadableImages(unreadable)
    return features


@dataclass(frozen=True, eq=False, repr=False)
class Groups:
    """What `group` has found. An image's number is its place in `paths`."""

    paths: list[str]
    """The images that could be read."""
    labels: NDArray[np.int32]
    """Each image's group. Group 0 is the largest."""
    distances: NDArray[np.float32]
    """Each image's distance from the mean of its group."""
    features: NDArray[np.float32]
    """A row for each image, as `embed` gives it."""
    classes: list[str | None]
    """Each image's class, if `labels` or `names` were given. None is unknown."""
    confidence: NDArray[np.float32]
    """In each of those classes, from 0 to 1."""
    ask: list[int]
    """The images that are most worth labelling."""
    outliers: list[int]
    """The images that are least like any other."""
    duplicates: list[list[int]]
    """Sets of images that show one picture, each with its largest first."""
    contradicted: list[int]
    """The images whose given label their neighbours disagree with."""
    page: str | None
    """The page on which to review the groups, if `out` was given."""
    notes: list[str]
    """What the job remarked, such as the files that it skipped."""

    def members(self, group: int) -> list[str]:
        """The paths of a group's images, the nearest to its mean first."""
        (images,) = np.nonzero(self.labels == whole_number("a group's number", group, 0))
        if not len(images):
            raise ValueError(f"the groups are numbered from 0 to {self.labels.max()}, not {group}")
        return [self.paths[i] for i in images[np.argsort(self.distances[images], kind="stable")]]

    def __repr__(self) -> str:
        return f"<Groups: {len(self.paths)} images in {self.labels.max() + 1} groups>"


def group(
    folder: Path,
    groups: int | None = None,
    *,
    ask: int | None = None,
    labels: Paths | None = None,
    names: Iterable[str] | Mapping[str, str] | None = None,
    sort_into: Path | None = None,
    out: Path | None = None,
    init: Path | None = None,
    names_init: Path | None = None,
    encoding: str | None = None,
    seed: int = 0,
    verbose: bool = True,
    **options: Unpack[NetworkOptions],
) -> Groups:
    """Groups every image under `folder`, as parsimony-group does with the flags of these names.

    `labels` are CSV files of the labels so far, and `names` are the names of the classes. With
    either, each image also gets a class. `sort_into` is a folder for copies of the images, by class
    or else by group. The page and the tables are written only if `out` names a folder for them.
    """
    if isinstance(names, Mapping):
        names = [f"{label}={words}" for label, words in names.items()]
    if isinstance(names, str | os.PathLike):
        raise TypeError(f"names must be a list, such as ['heron', 'stork'], not {names!r}")
    class_names = [] if names is None else list(names)
    if names is not None and not class_names:
        raise ValueError("names is empty")
    if not all(isinstance(name, str) for name in class_names):
        raise TypeError(f"names must be strings, not {class_names!r}")
    notes: list[str] = []
    fields = run(
        _core.group,
        existing_folder(folder),
        0 if groups is None else whole_number("groups", groups, 1),
        -1 if ask is None else whole_number("ask", ask, 0),
        path_text(out),
        [] if labels is None else existing(labels),
        [str(name) for name in class_names],
        weights_text(names_init) or "",
        path_text(sort_into),
        flags_of(options, NetworkOptions, init=weights_text(init), encoding=encoding, seed=seed),
        verbose=verbose,
        writes=out is not None or sort_into is not None,
        notes=notes,
    )
    return Groups(**fields, notes=notes)


def similar(
    folder: Path,
    image: Path | None = None,
    *,
    words: str | None = None,
    top: int = 10,
    init: Path | None = None,
    names_init: Path | None = None,
    verbose: bool = True,
    **options: Unpack[NetworkOptions],
) -> list[dict[str, Any]]:
    """The images under `folder` that are most like `image`, or that best fit the English `words`.

    Each is a dictionary of its path, "image", and its "similarity". The best comes first.
    """
    if not isinstance(words, str | None):
        raise TypeError(f"words must be a string, not {words!r}")
    if isinstance(image, str) and " " in image and not os.path.exists(image):
        raise FileNotFoundError(f"there is no file {image!r}; to search for words, give words=")
    matches = run(
        _core.similar,
        existing_folder(folder),
        "" if image is None else existing([image])[0],
        words or "",
        whole_number("top", top, 1),
        weights_text(names_init) or "",
        flags_of(options, NetworkOptions, init=weights_text(init)),
        verbose=verbose,
    )
    return [{"image": path, "similarity": similarity} for path, similarity in matches]


class Run:
    """The folder that parsimony-classify or parsimony-defects has written. `load` opens one."""

    def __init__(self, folder: Path, best: bool, flags: dict[str, str]) -> None:
        self.folder = os.path.abspath(existing_folder(folder))
        self.finds_defects = _core.is_defect_run(self.folder)
        self._best, self._flags = best, flags
        self._refuse_for_defects(best=best)

    def predict(
        self,
        paths: Paths,
        *,
        top: int | None = None,
        rate: float | None = None,
        without: Iterable[int] = (),
        out: Path | None = None,
        sort_into: Path | None = None,
        verbose: bool = True,
    ) -> list[dict[str, Any]]:
        """For each image, the dictionary that `parsimony-inspect predict --json` gives.

        If a file cannot be read, this raises `UnreadableImages`. `out` and `sort_into` then have
        the other images, as they do after the program.
        """
        concepts = [whole_number("a concept", concept, 0) for concept in without]
        self._refuse_for_defects(top=top, without=concepts)
        files = existing(paths)
        if not files:
            return []
        text, unreadable = run(
            _core.predict,
            self.folder,
            self._best,
            files,
            0 if top is None else whole_number("top", top, 1),
            concepts,
            None if rate is None else float(rate),
            path_text(out),
            path_text(sort_into),
            self._flags,
            verbose=verbose,
            writes=out is not None or sort_into is not None,
        )
        if unreadable:
            raise UnreadableImages(unreadable)
        return json.loads(text)

    def _refuse_for_defects(self, **options: object) -> None:
        for name, value in options.items():
            if value and self.finds_defects:
                raise ValueError(f"{name} is for classifiers, and {self.folder} finds defects")

    def __repr__(self) -> str:
        return f"<Run {self.folder!r}>"


def load(run: Path, *, best: bool = False, **options: Unpack[DeviceOptions]) -> Run:
    """Opens a run. With `best`, its checkpoint is the one that did best on validation images."""
    return Run(run, bool(best), flags_of(options, DeviceOptions))
