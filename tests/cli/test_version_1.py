"""Version 1's own tests and example, unchanged, against today's installation."""

import os
import sys
import tarfile

import pytest
from helpers import BIN, ROOT, execute

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(version_1 LANGUAGES CXX)
find_package(parsimony REQUIRED)
find_package(Catch2 REQUIRED)
file(GLOB sources tests/cases/*.cpp tests/engine/*.cpp tests/models/*.cpp
  tests/datasets/*.cpp tests/kernels/*.cpp)
add_executable(old-tests tests/main.cpp all.cpp)
list(TRANSFORM sources REPLACE "(.+)" "#include \\"\\\\1\\"\\n")
file(WRITE all.cpp ${sources})
target_include_directories(old-tests PRIVATE .)
target_compile_definitions(old-tests PRIVATE PARSIMONY_TEST_DATA="${DATA}")
target_link_libraries(old-tests PRIVATE parsimony::parsimony Catch2::Catch2 hwy)
add_executable(old-example examples/own_network/main.cpp)
target_link_libraries(old-example PRIVATE parsimony::parsimony)
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("version-1")
    with tarfile.open(ROOT / "tests/data/version-1-sources.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    for name in ("apps", "tests/data"):
        (folder / name).symlink_to(ROOT / name)
    return folder


def test_its_sources_compile_and_pass(sources, installed):
    (sources / "CMakeLists.txt").write_text(PROJECT)
    options = [f"-DCMAKE_PREFIX_PATH={installed}", f"-DDATA={ROOT}/tests/data"]
    execute(["cmake", "-S", sources, "-B", sources / "build", "-G", "Ninja", *options])
    execute(["cmake", "--build", sources / "build"])
    assert "All tests passed" in execute([sources / "build/old-tests"]).stdout
    assert "test accuracy" in execute([sources / "build/old-example"]).stdout


def test_its_command_lines_work(sources):
    files = [
        sources / f"tests/cli/test_{name}.py"
        for name in ("arrays", "images", "inspect", "settings", "survival")
    ]
    words = [
        sys.executable,
        "-B",
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-k",
        "not every_preset",
        *files,
    ]
    assert (
        " passed"
        in execute(words, cwd=sources, env=os.environ | {"PARSIMONY_BIN": str(BIN)}).stdout
    )
