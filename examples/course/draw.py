#!/usr/bin/env python3
"""Draws the course's pictures into docs/images, from its programs' output. Needs Matplotlib."""

import subprocess
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

HERE = Path(__file__).parent
CLASSES = "T-shirt trousers pullover dress coat sandal shirt sneaker bag boot"


def run(*arguments: str) -> str:
    return subprocess.check_output([HERE / "run.sh", *arguments], text=True)


def table_written_by(*arguments: str) -> np.ndarray:
    with tempfile.NamedTemporaryFile() as file:
        run(*arguments, file.name)
        return np.loadtxt(file.name)


def draw_tape() -> Figure:
    steps = np.loadtxt(run("tape").splitlines(), skiprows=1)
    x, y = [0, 1, 2, 3], [1, 3, 5, 7]
    figure, (lines, bowl) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    ws, bs = np.linspace(0.7, 2.7, 200), np.linspace(-0.3, 1.6, 200)
    loss = ((ws[:, None] * x + bs[:, None, None] - y) ** 2).mean(-1)
    bowl.clabel(bowl.contour(ws, bs, loss, [0.03, 0.3, 1, 2.5, 5, 7.5], colors="0.7"), fmt="%g")
    bowl.plot(steps[:, 1], steps[:, 2], ":", color="0.3")
    for step, w, b in steps[:, :3]:
        lines.plot(x, w * np.array(x) + b, label=f"step {step:.0f}")
        bowl.plot(w, b, "o")
    lines.plot(x, y, "ko")
    lines.legend(frameon=False)
    lines.set(xlabel="x", ylabel="y", xticks=x, title="The line")
    bowl.set(xlabel="w", ylabel="b", title="The same steps on a map of the loss")
    return figure


def draw_kmeans() -> Figure:
    rounds = table_written_by("lloyd")
    shown = [0, 1, 2, len(rounds) - 1]
    figure, rows = plt.subplots(len(shown), figsize=(9, 3.5), layout="constrained")
    for row, number in zip(rows, shown, strict=True):
        centers = rounds[number, 1:].reshape(-1, 28, 28)
        row.imshow(np.hstack(np.pad(centers, ((0, 0), (0, 0), (1, 1)))), cmap="gray_r", vmax=255)
        row.set(xticks=[], yticks=[], frame_on=False)
        row.set_ylabel(f"round {number}", rotation=0, ha="right", va="center")
    return figure


def draw_regularizer() -> Figure:
    table = table_written_by("regularizer", "10", "0")
    figure, panels = plt.subplots(2, 3, figsize=(9.5, 6), layout="constrained")
    titles = {0: "no penalty", 10: "10 clusters", 1: "1 cluster"}
    reach = 0.0
    for (k, title), (above, below) in zip(titles.items(), panels.T, strict=True):
        labels, rows = table[table[:, 0] == k, 1], table[table[:, 0] == k, 2:]
        rows = rows - rows.mean(0)
        flat = rows @ np.linalg.svd(rows, full_matrices=False)[2][:2].T
        # An axis has no sign of its own, so sneakers go to the right and trousers to the top.
        flat *= np.sign([flat[labels == 7, 0].mean(), flat[labels == 1, 1].mean()])
        reach = reach or 1.05 * np.abs(flat).max()
        for panel, size in ((above, 2), (below, 5)):
            dots = panel.scatter(*flat.T, c=labels, s=size, cmap="tab10", linewidths=0)
            panel.set_box_aspect(1)
        above.set(title=title, xlim=(-reach, reach), ylim=(-reach, reach))
        below.set_aspect("equal", adjustable="datalim")
    panels[0, 0].set_ylabel("all at one scale")
    panels[1, 0].set_ylabel("each at its own scale")
    figure.legend(dots.legend_elements()[0], CLASSES.split(), loc="outside right", frameon=False)
    return figure


if __name__ == "__main__":
    pictures = {"tape": draw_tape, "kmeans": draw_kmeans, "regularizer": draw_regularizer}
    for name, draw in pictures.items():
        draw().savefig(HERE / f"../../docs/images/course-{name}.png", dpi=100, bbox_inches="tight")
