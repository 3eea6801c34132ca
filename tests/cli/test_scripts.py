"""The shell scripts, on files of their own."""

import hashlib
import os
import shutil
import tarfile

import pytest
from helpers import BIN, ROOT, execute, run, summary


def test_a_table_resumes_and_skips(tmp_path, cifar):
    words = [
        ROOT / "experiments" / "table.sh",
        "2",
        "--short",
        "--seeds",
        "2",
        "--only",
        "cifar10-(baseline|sample)",
        "--data",
        cifar.parent,
        "--out",
        tmp_path,
        "--bin",
        BIN,
    ]
    flags = ["--", "--steps", "2", "--no-report"]
    assert len(execute([*words, "--list"]).stdout.splitlines()) == 4
    execute([*words, "--task", "3", *flags])
    (only,) = tmp_path.glob("*/*/summary.json")
    written = only.stat().st_mtime_ns
    table = execute([*words, *flags]).stdout
    assert "76.32" in table and "81.05" in table
    assert only.stat().st_mtime_ns == written and summary(only.parent)["seed"] == 1
    assert len(list(tmp_path.glob("*/*/summary.json"))) == 4


@pytest.mark.parametrize(("folder", "rows"), [("table2", 11), ("long", 5)])
def test_the_results_page_can_be_rebuilt(folder, rows):
    table = run(
        "inspect",
        "table --format markdown",
        *sorted((ROOT / "experiments" / "results" / folder).iterdir()),
    ).stdout
    assert table.count("\n| CIFAR") == rows
    page = (ROOT / "docs" / "results.md").read_text().splitlines()
    for row in table.splitlines()[2:]:
        data, _, method, steps, _, _, test = (cell.strip() for cell in row.split("|")[1:8])
        (line,) = (line for line in page if line.startswith(f"| {data}, {method} |"))
        assert line.split(" | ")[1 if steps == "16000" else 2] == test


@pytest.mark.parametrize("intact", [True, False])
def test_a_download_is_checked_before_it_is_unpacked(tmp_path, cifar, intact):
    """A stand-in for curl serves a local archive, and a copy of the script expects its checksum."""
    with tarfile.open(tmp_path / "served", "w:gz") as archive:
        archive.add(cifar, cifar.name)
    (tmp_path / "curl").write_text(
        f'#!/bin/sh\nwhile [ "$1" != --output ]; do shift; done\ncp "{tmp_path}/served" "$2"\n'
    )
    (tmp_path / "curl").chmod(0o755)
    script = shutil.copy(ROOT / "datasets" / "download.sh", tmp_path / "download.sh")
    if intact:
        script.write_text(
            script.read_text().replace(
                "c32a1d4ab5d03f1284b67883e8d87530",
                hashlib.md5((tmp_path / "served").read_bytes()).hexdigest(),
            )
        )
    result = execute(
        [script, "cifar10", tmp_path / "data"],
        status=0 if intact else 1,
        env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
    )
    assert [path.name for path in (tmp_path / "data").iterdir()] == ([cifar.name] if intact else [])
    assert intact or "checksum" in result.stderr
