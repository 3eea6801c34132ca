"""Includes point one way, and the core stands without compat/."""

import graphlib
import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from helpers import ROOT, execute

MAY_INCLUDE = {
    "apps": {"apps", "models", "datasets", "engine", "kernels"},
    "models": {"models", "engine", "kernels"},
    "engine": {"engine", "kernels"},
    "datasets": {"datasets"},
    "kernels": {"kernels"},
}
USERS = ["benchmarks", "examples", "python", "tests"]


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


def test_nothing_includes_compat_or_a_header_that_it_forwards():
    assert not [
        (file, header)
        for file in sources([*MAY_INCLUDE, *USERS])
        for header in includes_of(file)
        if header.parts[0] == "compat"
        or ((ROOT / "compat" / header).exists() and not (ROOT / header).exists())
    ]


def test_the_engine_uses_nothing_that_is_only_kept(tmp_path):
    optional = re.compile("mpi|nccl")
    files = [file for file in sources(["engine", "models"]) if not optional.search(file.name)]
    (tmp_path / "all.cpp").write_text("".join(f'#include "{file}"\n' for file in files))
    execute(["c++", "-std=c++20", "-fsyntax-only", "-I", ROOT, tmp_path / "all.cpp"])


def test_a_listing_can_be_read():
    jobs = Counter(path.parent for path in {file.with_suffix("") for file in sources(MAY_INCLUDE)})
    assert max(jobs.values()) <= 26, jobs.most_common(1)
