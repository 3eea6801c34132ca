"""Every `sh` and `python` block of the manual runs, on small data."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import wheel
from helpers import ROOT
from manual import blocks_of, pages_of
from manual_flags import SCRIPT
from manual_folder import write_working_folder

PAGES = [page for page in pages_of(ROOT) if any(block.runs for block in blocks_of(page))]
IMPORT = re.compile(r"^ *(?:import|from) (\w+)", re.MULTILINE)
# A page waits for a Python that has these. Any other module that is missing is a mistake.
OPTIONAL = {"matplotlib", "onnx", "onnxruntime", "safetensors", "sklearn", "torch", "torchvision"}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return write_working_folder(tmp_path_factory.mktemp("template"))


def modules_of(page):
    """What its blocks import, and the scripts that they call."""
    code = "\n".join(block.code for block in blocks_of(page) if block.runs)
    scripts = [ROOT / found[0] for found in SCRIPT.finditer(code)]
    code += "\n".join(script.read_text() for script in scripts if script.exists())
    return set(IMPORT.findall(code))


def environment_for(page):
    modules = modules_of(page)
    if missing := sorted(name for name in modules & OPTIONAL if not find_spec(name)):
        pytest.skip(f"needs {', '.join(missing)}")
    environment = dict(os.environ)
    if modules & {"parsimony", "parsimony_torch"}:
        environment["PYTHONPATH"] = str(wheel.installed_wheel().resolve())
    return environment


def run_page(page, template, folder):
    environment = environment_for(page)
    shutil.copytree(template, folder)
    environment["PATH"] = f"{folder}/build/release/bin:{environment['PATH']}"
    return subprocess.run(
        [sys.executable, "-B", Path(__file__).with_name("manual_runner.py"), page],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=800,
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_runs(page, template, tmp_path):
    result = run_page(page, template, tmp_path / "work")
    if result.returncode and re.search(r"cannot download \S+ of ", result.stdout):
        pytest.skip("the weights cannot be downloaded here")
    assert result.returncode == 0, result.stdout[-5000:]


@pytest.mark.parametrize(
    ("language", "code", "message"),
    [
        ("sh", "parsimony-kmeans rows.npy -k 2 --out b --fast | cat; true", "--fast"),
        ("sh", "parsimony-inspect report runs/never-made", "not a run folder"),
        ("sh", "pip install numpy", 'must say "not run"'),
        ("python", "print(rows.size, rows.colour)", 'page.md", line 19'),
    ],
)
def test_a_broken_block_fails_its_page(template, tmp_path, language, code, message):
    """The blocks before it pass only if they share their variables and their folder."""
    (tmp_path / "page.md").write_text(
        "```sh\nk=2; cd photos\n```\n"
        "<!-- not run: it fails -->\n```sh\nfalse\n```\n"
        "```python\nimport numpy as np\n```\n"
        "```sh\nparsimony-kmeans ../rows.npy -k $k --out ../a; cd ..\n```\n"
        "```python\nrows = np.load('a/centers.npy')\nprint('so far', len(rows), flush=True)\n```\n"
        f"```{language}\n{code}\n```\n"
    )
    result = run_page(tmp_path / "page.md", template, tmp_path / "work")
    assert result.returncode == 1
    assert message in result.stdout.partition("so far 2\n")[2]
