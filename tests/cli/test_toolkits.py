"""Which code a toolkit is asked for. An unusable one gives a CPU build, and says why."""

import os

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


@pytest.mark.parametrize(
    ("cards", "codes", "demo", "expected"),
    [
        ("", "90 100 120", "OFF", "75-real;80;90a-real"),
        ("12.0 10.0 12.0", "90 100 120", "OFF", "75-real;80;90a-real;120-real;100-real"),
        ("12.0", "90 100 120", "ON", "120-real"),
        ("12.0 7.5", "90", "ON", "80;75-real"),
    ],
)
def test_a_card_gets_its_own_code_if_the_toolkit_has_it(tmp_path, cards, codes, demo, expected):
    answers = {"nvidia-smi": f"printf '%s\\n' {cards}", "nvcc": f"printf 'sm_%s\\n' {codes}"}
    for name, answer in answers.items():
        (tmp_path / name).write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo release 1.0\n{answer}\n'
        )
        (tmp_path / name).chmod(0o755)
    # The toolkit's age stops the script just after it has made its choice.
    (tmp_path / "ask.cmake").write_text(
        f'include({ROOT}/cmake/cuda.cmake)\nmessage(STATUS "${{architectures}}")\n'
    )
    options = [
        "-DPARSIMONY_CUDA=ON",
        f"-DPARSIMONY_DEMO={demo}",
        f"-DCMAKE_CUDA_COMPILER={tmp_path}/nvcc",
    ]
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    said = execute(["cmake", *options, "-P", tmp_path / "ask.cmake"], env=os.environ | path)
    assert said.stdout == f"-- {expected}\n"


def test_a_wheels_build_names_the_packages_that_it_lacks(tmp_path):
    query = tmp_path / "dpkg-query"
    query.write_text(
        '#!/bin/sh\ncase "$*" in *libhwy-dev | *libcsv-dev) exit 1;; esac\necho installed\n'
    )
    (tmp_path / "apt-get").write_text("#!/bin/sh\nexit 1\n")
    for program in tmp_path.iterdir():
        program.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    said = execute(["cmake", "-P", ROOT / "cmake/wheel.cmake"], env=os.environ | path)
    assert "sudo apt-get install libhwy-dev libcsv-dev\n" in said.stderr
