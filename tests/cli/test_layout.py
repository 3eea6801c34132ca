"""Includes point one way, and only the programs print."""

import graphlib
import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from helpers import ROOT

MAY_INCLUDE = {
    "apps": {"apps", "workflows", "models", "datasets", "engine", "kernels"},
    "workflows": {"workflows", "models", "datasets", "engine", "kernels"},
    "models": {"models", "datasets", "engine", "kernels"},
    "engine": {"engine", "kernels"},
    "datasets": {"datasets"},
    "kernels": {"kernels"},
}


def sources(tops):
    return [
        path.relative_to(ROOT)
        for top in tops
        for path in (ROOT / top).rglob("*")
        if path.suffix in {".h", ".cpp", ".cu", ".cuh"}
    ]


def includes_of(source):
    found = re.findall(r'^\s*#\s*include "(.+)"', (ROOT / source).read_text(), re.MULTILINE)
    return map(PurePosixPath, found)


def test_includes_point_one_way():
    edges = {(file, header) for file in sources(MAY_INCLUDE) for header in includes_of(file)}
    assert len(edges) > 300
    assert not {edge for edge in edges if edge[1].parts[0] not in MAY_INCLUDE[edge[0].parts[0]]}


def test_no_folders_include_each_other():
    needs = defaultdict(set)
    for file in sources(MAY_INCLUDE):
        needs[str(file.parent)] |= {str(header.parent) for header in includes_of(file)}
        needs[str(file.parent)].discard(str(file.parent))
    order = list(graphlib.TopologicalSorter(needs).static_order())
    assert order.index("kernels") < order.index("engine") < order.index("apps/programs")


def test_the_library_neither_prints_nor_exits():
    call = re.compile(
        r"^(?!\s*//).*\b(fmt::print|f?printf|f?puts|cout|cerr|exit|signal)\b[( ]", re.MULTILINE
    )
    assert call.search((ROOT / "apps/terminal.cpp").read_text())
    library = sources(["workflows", "models", "datasets"])
    assert not [file for file in library if call.search((ROOT / file).read_text())]


def test_the_programs_are_small():
    assert sum((ROOT / file).read_text().count("\n") for file in sources(["apps"])) < 2500


def test_a_listing_can_be_read():
    jobs = Counter(path.parent for path in {file.with_suffix("") for file in sources(MAY_INCLUDE)})
    assert max(jobs.values()) <= 26, jobs.most_common(1)
