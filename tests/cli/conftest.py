"""These tests run the binaries as a user would. PARSIMONY_BIN is their folder."""

import os

import pytest
from helpers import BIN, HUB, ODD_NAMES, classify, execute, write_cifar, write_classes


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["HF_HUB_CACHE"] = str(HUB)


@pytest.fixture(scope="session")
def cifar(tmp_path_factory):
    return write_cifar(tmp_path_factory.mktemp("data") / "cifar-10-batches-bin")


@pytest.fixture(scope="session")
def trained(cifar, tmp_path_factory):
    """A finished run with spatial clustering. Tests leave it as it is."""
    run = tmp_path_factory.mktemp("runs") / "trained"
    classify(
        "--data",
        cifar,
        "--out",
        run,
        "--cluster spatial --clusters 8 --batch 20 --steps 60 --log-every 10 --conv-std 0.1 "
        "--report",
    )
    return run


@pytest.fixture(scope="session")
def odd_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    classify(
        "--data",
        write_classes(folder / "data", ODD_NAMES),
        "--out",
        folder / "run",
        "--steps 20 --batch 8 --log-every 5 --cluster sample --clusters 2 --report",
    )
    return folder / "run"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The build, installed and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    execute(["cmake", "--install", BIN.parent, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "moved here")
