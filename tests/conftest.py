"""A run in which no test could run is skipped, not passed."""

import os
from pathlib import Path

import pytest

SKIPPED = 77  # for CTest and the GPU report
LISTING = os.environ.pop("PARSIMONY_SKIPPED", None)  # a nested run must not write it too


def pytest_sessionfinish(session, exitstatus):
    stats = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        session.exitstatus = 0 if stats.get("passed") else SKIPPED
    # CI runs these again once it has installed what they need.
    if LISTING:
        Path(LISTING).write_text("".join(f"{one.nodeid}\n" for one in stats.get("skipped", [])))
