#!/usr/bin/env python3
"""How quickly the page of parsimony-group responds in Chromium.

    review_page.py GROUPS/index.html [--images N --groups K]

With --images it times a made-up page of that size, which repeats the given page's pictures in packs
of its own. The given page must have questions. A time runs from the event to the next frame.
"""

import argparse
import base64
import importlib
import json
import math
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

DATA = re.compile(r'(?<=type="application/json">).*?(?=</script>)', re.S)


def enlarged(page: Path, folder: Path, count: int, groups: int) -> Path:
    """Group 0 has a fifth of the images, and the others share the rest."""
    text, draw = page.read_text(), random.Random(0)
    data = json.loads(DATA.findall(text)[0])
    large, side = count // 5, math.isqrt(count)
    pictures = [jpeg for _, jpeg in data["pictures"]]
    size = data["packs"]["size"]
    names = [f"{pack:016x}" for pack in range(math.ceil(count / size))]
    data |= {
        "id": "benchmark",
        "paths": [f"camera {i % 40}/IMG_{i:06}.jpg" for i in range(count)],
        "fingerprints": [f"x{draw.getrandbits(64):016x}" for _ in range(count)],
        "classes": [f"class {i}" for i in range(groups)],
        "labels": [-1] * count,
        "groups": [max(0, 1 + (i - large) * (groups - 1) // (count - large)) for i in range(count)],
        "order": list(range(count)),
        "cells": [divmod(i, side) for i in range(count)],
        "features": base64.b64encode(draw.randbytes(64 * count)).decode(),
        "questions": list(range(0, count, count // (2 * groups))),
        "packs": data["packs"] | {"names": names},
    }
    data["guesses"] = [[group, 90] for group in data["groups"]]
    data["pictures"] = [[image, draw.choice(pictures)] for image in data["questions"]]
    packs = folder / data["packs"]["folder"]
    packs.mkdir()
    for name in names:
        pack = json.dumps(draw.choices(pictures, k=size))
        (packs / f"{name}.js").write_text(f'pictures.receive("{name}", {pack});')
    made = folder / "index.html"
    made.write_text(DATA.sub(lambda _: json.dumps(data, separators=(",", ":")), text))
    return made


def review(browser: Any, page: Path) -> None:
    def busy() -> float:
        metrics = browser.call("Performance.getMetrics")["metrics"]
        return next(one["value"] for one in metrics if one["name"] == "ThreadTime")

    def timed(what: str, action: Callable[..., object], *arguments: object) -> None:
        began, before = time.monotonic(), busy()
        action(*arguments)
        browser.drawn()
        waited, worked = time.monotonic() - began, busy() - before
        # A page that is opened may get a new process, with a new clock.
        share = "" if action == browser.open else f", of which the page worked {1000 * worked:.0f}"
        print(f"{what:32}{1000 * waited:6.0f} ms{share}")

    browser.call("Performance.enable")
    timed(f"open ({page.stat().st_size / 1e6:.1f} MB)", browser.open, page)
    timed("type a name", browser.type, "first")
    timed("label an image", browser.press, "Enter")
    timed("name the largest group", browser.enter, "second", "ctrl")
    timed("undo", browser.press, "z", "ctrl")
    timed("redo", browser.press, "y", "ctrl")
    browser.click("[data-group='0']")
    browser.press("Escape")
    timed("show all of it", browser.press, "e")
    timed("go to its end", browser.press, "End")
    timed("scroll a screen", browser.evaluate, "scrollBy(0, -innerHeight)")
    timed("mark an image as junk", browser.press, "x")
    timed("split the group in two", browser.press, "s")
    browser.click("#boxing")
    x, y = browser.place_of("#map")
    width, height = browser.value("[map.canvas.clientWidth / 2, map.canvas.clientHeight / 2]")
    corners = (x + width - 2, y + height - 2), (x - width + 2, y - height + 2)
    timed("select the whole map", browser.drag, *corners)
    browser.press("m")
    timed("move every image", browser.enter, "all")
    timed("save", browser.save)
    stored = browser.value("Object.entries(localStorage).flat().join('').length")
    timed("undo that", browser.press, "z", "ctrl")
    browser.press("y", "ctrl")
    timed("open again", browser.open, page)
    print(f"the browser keeps {stored:,} characters, of about 5,000,000 that it has room for")
    print(browser.value("document.getElementById('status').textContent"))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("--images", type=int)
    parser.add_argument("--groups", type=int, default=500)
    options = parser.parse_args()
    sys.path.append(str(Path(__file__).parents[1] / "tests/cli"))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder, page = Path(name), options.page.resolve()
        if options.images:
            page = enlarged(page, folder, options.images, options.groups)
        browser = importlib.import_module("browser").Browser(folder / "browser")
        try:
            browser.resize(1400, 900)
            review(browser, page)
            if errors := browser.seen("Runtime.exceptionThrown"):
                sys.exit(f"the page failed: {errors[0]}")
        finally:
            browser.close()


if __name__ == "__main__":
    main()
