"""The manual's pages, as their blocks of code, links and anchors."""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

FENCED = re.compile(
    r"(?:^ *<!-- not run: *(?P<reason>\S[^\n]*?) *-->\s*?\n)?"
    r"^ *```(?P<language>[^\n`]*)\n(?P<code>.*?)^ *``` *$",
    re.MULTILINE | re.DOTALL,
)
SPAN = re.compile(r"`([^`]+)`")
LINK = re.compile(r'\]\(([^)\s]+)|\b(?:src|href)="([^"]+)"|^\[[^\]]+\]: +(\S+)', re.MULTILINE)


@dataclass
class Block:
    language: str
    code: str
    line: int  # of the opening fence
    reason: str | None  # why it is not run

    @property
    def runs(self):
        return self.language in ("sh", "python") and not self.reason


def pages_of(root):
    return [root / "README.md", root / "CHANGELOG.md", *sorted((root / "docs").rglob("*.md"))]


def blocks_of(page):
    text = page.read_text()
    return [
        Block(
            found["language"].strip(),
            textwrap.dedent(found["code"]),
            text.count("\n", 0, found.start("code")),
            found["reason"],
        )
        for found in FENCED.finditer(text)
    ]


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    """As GitHub names them."""
    prose, seen = prose_of(page), Counter()
    anchors = set(re.findall(r'<a (?:id|name)="([^"]+)"', prose))
    for heading in re.findall(r"^#+ +(.+?) *$", prose, re.MULTILINE):
        name = re.sub(r"\]\([^)]*\)|[^\w\- ]", "", heading.lower()).replace(" ", "-")
        anchors.add(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return anchors


def links_of(page):
    """Each link within the checkout: as it is written, its file, and its anchor."""
    for link in map("".join, LINK.findall(SPAN.sub("code", prose_of(page)))):
        if not re.match(r"\w+:", link):
            path, _, anchor = unquote(link).partition("#")
            yield link, (page.parent / path if path else page).resolve(), anchor


def dead_links(page: Path):
    return [
        link
        for link, file, anchor in links_of(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors_of(file))
    ]


def reached_from(page):
    """Every file that a reader can get to by following links."""
    reached, waiting = set(), [page.resolve()]
    while waiting:
        file = waiting.pop()
        if file.is_dir():
            file /= "README.md"
        if file not in reached and file.exists():
            reached.add(file)
            if file.suffix == ".md":
                waiting += [target for _, target, _ in links_of(file)]
    return reached
