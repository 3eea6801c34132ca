"""An unusable CUDA toolkit gives a CPU build, and one line that says why."""

import pytest
from helpers import ROOT, execute


@pytest.mark.parametrize(
    ("release", "reason"),
    [("11.8", "is CUDA 11.8; the GPU code needs CUDA 12.0"), ("12.0", "unsupported GNU version")],
)
def test_an_unusable_toolkit(tmp_path, release, reason):
    nvcc = tmp_path / "bin" / "nvcc"
    nvcc.parent.mkdir()
    nvcc.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo "tools, release {release}, V" && exit\n'
        'echo "error: #error -- unsupported GNU version!" >&2; exit 1\n'
    )
    nvcc.chmod(0o755)
    options = [
        f"-DCUDAToolkit_ROOT={tmp_path}",
        "-DPARSIMONY_TESTS=OFF",
        "-DPARSIMONY_APPS=OFF",
        "-DPARSIMONY_MPI=OFF",
    ]
    (line,) = execute(
        ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja", *options]
    ).stderr.splitlines()
    assert line.startswith("Building for the CPU") and reason in line
    assert "absent/cuda.cpp" in (tmp_path / "build" / "build.ninja").read_text()
