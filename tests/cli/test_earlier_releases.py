"""Each earlier release's own tests and examples, unchanged, against today's installation."""

import os
import sys
import tarfile

from helpers import BIN, ROOT, execute

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(earlier LANGUAGES CXX)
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
file(GLOB examples examples/*.cpp examples/own_network/main.cpp)
foreach(file ${examples})
  cmake_path(GET file STEM name)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE parsimony::app)
endforeach()
"""


def unpack(release, folder):
    with tarfile.open(ROOT / f"tests/data/{release}-sources.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    (folder / "tests/data").symlink_to(ROOT / "tests/data")
    return folder


def build_and_test(sources, installed):
    (sources / "CMakeLists.txt").write_text(PROJECT)
    options = [f"-DCMAKE_PREFIX_PATH={installed}", f"-DDATA={ROOT}/tests/data"]
    execute(["cmake", "-S", sources, "-B", sources / "build", "-G", "Ninja", *options])
    execute(["cmake", "--build", sources / "build"])
    assert "All tests passed" in execute([sources / "build/old-tests"]).stdout
    return sources / "build"


def test_the_programs_of_fca1592(tmp_path, installed):
    built = build_and_test(unpack("fca1592", tmp_path), installed)
    assert "test accuracy" in execute([built / "main"]).stdout


def test_the_programs_of_c7080dd(tmp_path, installed, cifar):
    # One of its tests counts fused nodes, through a header that is never installed.
    (tmp_path / "engine").mkdir()
    (tmp_path / "engine/fusion.h").symlink_to(ROOT / "engine/network/fusion.h")
    built = build_and_test(unpack("c7080dd", tmp_path), installed)
    for steps in (2, 4):
        assert f"step {steps} " in execute([built / "residual", 2, tmp_path / "state"]).stdout
    assert "called our function 2 times" in execute([built / "own_operation"]).stdout
    trained = execute([built / "own_app", "--data", cifar, "--steps", 2, "--out", tmp_path / "run"])
    assert "test accuracy" in trained.stdout


def test_the_command_lines_of_fca1592(tmp_path):
    unpack("fca1592", tmp_path)
    (tmp_path / "apps").symlink_to(ROOT / "apps")
    names = ("arrays", "images", "inspect", "settings", "survival")
    files = [tmp_path / f"tests/cli/test_{name}.py" for name in names]
    options = ["-q", "-p", "no:cacheprovider", "-k", "not every_preset"]
    words = [sys.executable, "-B", "-m", "pytest", *options, *files]
    environment = os.environ | {"PARSIMONY_BIN": str(BIN)}
    assert " passed" in execute(words, cwd=tmp_path, env=environment).stdout
