"""The manual's links lead somewhere, and its flags exist. test_manual_runs.py runs its commands."""

import re

import pytest
from helpers import ROOT
from manual import blocks_of, dead_links, pages_of, reached_from
from manual_flags import wrong_flags

PAGES = pages_of(ROOT)


def name_of(page):
    return str(page.relative_to(ROOT))


def found_by(check, pages=PAGES):
    return "\n".join(f"{name_of(page)}: {fault}" for page in pages for fault in check(page))


def hidden_commands(page):
    """The lines of blocks that hold commands, but in a form that would never be run."""
    return [
        block.line
        for block in blocks_of(page)
        if block.language in ("bash", "shell", "console", "py", "python3")
        or (block.language in ("", "text") and re.search(r"^\$ parsimony-", block.code, re.M))
    ]


def test_no_link_is_dead():
    assert not (dead := found_by(dead_links)), dead


def test_every_page_and_picture_can_be_reached_from_the_readme():
    files = [path.resolve() for path in (ROOT / "docs").rglob("*") if path.is_file()]
    assert len(files) > 25
    assert not set(files) - reached_from(ROOT / "README.md")


def test_every_flag_exists():
    # The changelog may name flags that are gone.
    pages = [page for page in PAGES if page.name != "CHANGELOG.md"]
    assert not (wrong := found_by(wrong_flags, pages)), wrong


def test_commands_are_in_blocks_that_are_run():
    assert not (lines := found_by(hidden_commands)), f"use ```sh or ```python at\n{lines}"


def test_dead_links_and_lost_pages_are_noticed(tmp_path):
    (tmp_path / "a.md").write_text(
        "# K-means, `fast`\n[good](#k-means-fast) [good](b.md#twice-1) [web](https://a.example/x)\n"
        '[bad](b.md#thrice) ![bad](gone.png) <img src="lost.png"> `[code](x)` [`bad`](gone.md)\n'
        "```sh\n# comment\n[code](y)\n```\n[bad](#comment)"
    )
    (tmp_path / "b.md").write_text("## Twice\n## Twice\n")
    (tmp_path / "c.md").write_text("[back](a.md)")
    dead = ["b.md#thrice", "gone.png", "lost.png", "gone.md", "#comment"]
    assert dead_links(tmp_path / "a.md") == dead
    assert {path.name for path in reached_from(tmp_path / "a.md")} == {"a.md", "b.md"}


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("parsimony-kmeans rows.npy -k 5 --out a  # --not-a-flag", None),
        ("mpirun -np 2 parsimony-kmeans \\\n --epochs 3", "parsimony-kmeans has no --epochs"),
        ("true && parsimony-inspect predict run --layer a", "parsimony-inspect has no --layer"),
        ("parsimony-inspect guess run", "parsimony-inspect has no command guess"),
        ("parsimony-sort photos", "there is no parsimony-sort"),
        ("experiments/table.sh 2 --brief -- --steps 1", "table.sh has no --brief"),
        ("experiments/tables.sh 2", "there is no experiments/tables.sh"),
    ],
)
def test_a_wrong_command_is_noticed_without_being_run(tmp_path, command, fault):
    page = tmp_path / "page.md"
    page.write_text(f"`--epochs N`, `--epoch`\n<!-- not run: long -->\n```sh\n{command}\n```\n")
    assert wrong_flags(page) == [fault] * bool(fault) + ["no program has --epoch"]
