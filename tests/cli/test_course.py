"""The course, as a student follows it: the code it quotes, its commands, and its answers.

A block under `<!-- from: FILE -->` quotes that file or, if it is a diff, changes it. The text block
after a command is its output. `<!-- within: A B ... -->` above that block says how far the numbers
of each line may be off, in order. One that ends in % is a share of the number shown.
"""

import os
import re
import shlex
import shutil
from typing import NamedTuple

import pytest
from helpers import BIN, ROOT, execute

CHAPTERS = sorted((ROOT / "docs/course").glob("[0-9]*.md"))
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
RUN = "examples/course/run.sh"
EMULATED = "build/release/bin/emulated-layer_norm"


class Block(NamedTuple):
    note: str
    language: str
    text: str

    def said(self, key):
        return self.note.removeprefix(key + ": ") if self.note.startswith(key + ": ") else None


def blocks_of(page):
    pattern = r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$"
    return [Block(*found) for found in re.findall(pattern, page.read_text(), re.M | re.S)]


def is_quoted(quote, source):
    """Indentation is free, and a line `// ...` stands for any lines."""

    def flat(text):
        return "".join(f"\n{line.strip()}" for line in text.strip().splitlines()) + "\n"

    parts = [re.escape(flat(part)[:-1]) for part in re.split(r"(?m)^ *// \.\.\.$", quote)]
    return re.search(r"(?:\n.*)?".join(parts) + "\n", flat(source), re.S) is not None


def patched(source, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        assert source.count(old) == 1, hunk
        source = source.replace(old, new)
    return source


def matches(output, shown, within=()):
    """Beyond its tolerance, a number may be off by one in its last decimal."""

    def words(text):
        return [NUMBER.sub("#", line).split() for line in text.splitlines()]

    if words(output) != words(shown):
        return False
    for line, shown_line in zip(output.splitlines(), shown.splitlines(), strict=True):
        for i, number in enumerate(NUMBER.findall(shown_line)):
            decimals = len(number.partition(".")[2])
            allowed = 1.5 * 10**-decimals if decimals else 0
            if i < len(within) and within[i].endswith("%"):
                allowed += abs(float(number)) * float(within[i][:-1]) / 100
            elif i < len(within):
                allowed += float(within[i])
            if abs(float(NUMBER.findall(line)[i]) - float(number)) > allowed:
                return False
    return True


def check_output(output, block):
    assert block.language == "text"
    within = (block.said("within") or "").split()
    assert matches(output, block.text, within), f"it printed\n{output}and not\n{block.text}"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a checkout")
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


def test_drift_is_noticed():
    assert len(CHAPTERS) == 5
    assert is_quoted("a;\n// ...\nc;\n", "{\n  a;\n  b;\n  c;\n}\n")
    assert not is_quoted("a;\nc;\n", "a;\nb;\nc;\n")
    assert not is_quoted("a;\n// ...\nc;\n", "c;\na;\n")
    assert not is_quoted("a\n", "a + 1\n")
    assert matches("step 1: -0.000\n", "step 1:  0.001\n")
    assert matches("step 1: 80.0\n", "step 1: 81.5\n", ["0", "2"])
    assert matches("8.50", "8.00", ["10%"]) and not matches("9.00", "8.00", ["10%"])
    for wrong in ["step 2: 0.50\n", "step 1: 0.52\n", "step 1: nan\n", "stop 1: 0.50\n", ""]:
        assert not matches(wrong, "step 1: 0.50\n")


@pytest.mark.parametrize("page", CHAPTERS, ids=lambda page: page.stem)
def test_the_quoted_code_is_in_its_file(page):
    quotes = [block for block in blocks_of(page) if block.language == "cpp"]
    assert quotes
    for block in quotes:
        assert block.said("from"), block.text
        assert is_quoted(block.text, (ROOT / block.said("from")).read_text()), block.text


@pytest.mark.parametrize("page", CHAPTERS, ids=lambda page: page.stem)
def test_the_programs_and_the_answers_print_what_is_shown(page, checkout, installed):
    # The pages show a CPU's output, also to someone who has a GPU.
    environment = os.environ | {"PARSIMONY_PREFIX": str(installed), "CUDA_VISIBLE_DEVICES": ""}
    blocks, commands = blocks_of(page), 0
    for at, block in enumerate(blocks):
        if block.language == "diff":
            file = checkout / block.said("from")
            file.write_text(patched(file.read_text(), block.text))
        elif block.language == "sh" and EMULATED not in block.text:
            assert block.text.startswith(RUN) and block.text.count("\n") == 1
            words = shlex.split(block.text, comments=True)
            check_output(execute(words, cwd=checkout, env=environment).stdout, blocks[at + 1])
            commands += 1
    assert commands >= 2


@pytest.mark.skipif(not (BIN / "emulated-residual").exists(), reason="needs the emulator")
def test_the_cuda_kernel_runs_under_the_emulator():
    blocks = blocks_of(CHAPTERS[1])
    (at,) = [at for at, block in enumerate(blocks) if EMULATED in block.text]
    program = BIN / os.path.basename(EMULATED)
    check_output(execute([program]).stdout, blocks[at + 1])
    spoiled = execute([program], env=os.environ | {"PARSIMONY_PLANT": "wrong LayerNorm"})
    assert "the cuda kernel DIFFERS from the reference" in spoiled.stdout


def test_an_unknown_program_gets_the_list():
    assert "lloyd regularizer tape" in execute([ROOT / RUN, "tap"], status=2).stderr
