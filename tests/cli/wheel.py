"""One build of the wheel, for all the tests that need `parsimony` or `parsimony_torch`."""

import fcntl
import os
import re
import shutil
import sys
from importlib import import_module
from importlib.util import find_spec

import pytest
from helpers import BIN, ROOT, execute

SITE = BIN.parent / "site"
WHEELS = BIN.parent / "wheels"
SOURCES = "apps cmake datasets engine kernels models python workflows"
# The wheel is compiled as the programs were, so that a compiler cache has nearly all of it.
SHARED_SETTINGS = (
    r"^(PARSIMONY_(?:CUDA|UNITE)|CMAKE_\w+_COMPILER_LAUNCHER|CMAKE_CXX_COMPILER):\w+=(.*)"
)


def state_of_sources():
    files = [ROOT / "CMakeLists.txt", ROOT / "pyproject.toml"]
    files += [file for folder in SOURCES.split() for file in (ROOT / folder).rglob("*.*")]
    times = [f"{file} {file.stat().st_mtime_ns}" for file in sorted(files) if file.suffix != ".pyc"]
    return "\n".join([sys.version, *times])


def build_and_install():
    for folder in SITE, WHEELS:
        shutil.rmtree(folder, ignore_errors=True)
    settings = re.findall(SHARED_SETTINGS, (BIN.parent / "CMakeCache.txt").read_text(), re.M)
    options = [f"-Ccmake.define.{name}={value}" for name, value in settings]
    options.append(f"-Cbuild-dir={BIN.parent}-wheel")
    if find_spec("scikit_build_core"):
        options.append("--no-build-isolation")
    pip = [sys.executable, "-m", "pip"]
    execute([*pip, "wheel", "--no-deps", "--wheel-dir", WHEELS, *options, ROOT])
    execute([*pip, "install", "--no-deps", "--target", SITE, *WHEELS.glob("parsimony-*.whl")])


def installed_wheel():
    """The folder that it is installed in. It is built only if the sources have changed."""
    pytest.importorskip("pip")
    pytest.importorskip("nanobind")  # so that only one of the Pythons that run the tests builds it
    with (BIN.parent / "site.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stamp, state = SITE / "built-from.txt", state_of_sources()
        if not stamp.exists() or stamp.read_text() != state:
            build_and_install()
            stamp.write_text(state)
    return SITE


def environment_with_wheel():
    return os.environ | {"PYTHONPATH": str(installed_wheel())}


def imported_wheel():
    """`parsimony`, in the tests' own process."""
    if (site := str(installed_wheel())) not in sys.path:
        sys.path.insert(0, site)
    return import_module("parsimony")
