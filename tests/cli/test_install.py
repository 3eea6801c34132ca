"""The installed tree, the Debian package, and the library in another project."""

import os
import shutil

import pytest
from helpers import BIN, ROOT, execute, summary

EXAMPLE = ROOT / "examples" / "own_network"


def train_with(prefix, folder):
    folder.mkdir()
    execute(
        [
            prefix / "bin" / "parsimony-classify",
            "--preset",
            "demo",
            "--steps",
            "3",
            "--no-report",
            "--out",
            "run",
        ],
        cwd=folder,
    )
    assert summary(folder / "run")["train_count"] == 6000


def example_output(build, *definitions):
    execute(["cmake", "-S", EXAMPLE, "-B", build, "-G", "Ninja", *definitions])
    execute(["cmake", "--build", build, "--parallel", len(os.sched_getaffinity(0))])
    return execute([build / "own_network"]).stdout


def test_a_moved_installation_runs_and_links(tmp_path, installed):
    train_with(installed, tmp_path / "elsewhere")
    assert "test accuracy" in example_output(tmp_path / "build", f"-DCMAKE_PREFIX_PATH={installed}")


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")
def test_the_debian_package_runs(tmp_path):
    execute(["cpack", "--config", BIN.parent / "CPackConfig.cmake", "-B", tmp_path])
    (package,) = tmp_path.glob("*.deb")
    assert "libhwy" in execute(["dpkg-deb", "--field", package, "Depends"]).stdout
    execute(["dpkg-deb", "--extract", package, tmp_path / "root"])
    train_with(tmp_path / "root" / "usr", tmp_path / "elsewhere")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_the_library_can_be_fetched(tmp_path):
    commit = execute(["git", "-C", ROOT, "rev-parse", "HEAD"]).stdout.strip()
    options = [
        f"-DPARSIMONY_URL={ROOT.as_uri()}",
        f"-DPARSIMONY_TAG={commit}",
        "-DPARSIMONY_CUDA=OFF",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DHWY_COMPILE_ONLY_STATIC",
    ]
    assert "test accuracy" in example_output(tmp_path, *options)
