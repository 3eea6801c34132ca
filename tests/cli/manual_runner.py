"""Runs a page's blocks in order, as a reader would: in one shell's state and one Python's.

usage: manual_runner.py PAGE, in the working folder
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from manual import blocks_of

page, names = Path(sys.argv[1]), {"__name__": "__main__"}
sys.path.insert(0, "")  # as at Python's prompt
with tempfile.NamedTemporaryFile() as state:
    restore = f"source {state.name}; set -aeuo pipefail"
    keep = f"""trap '{{ export -p; printf "cd %q" "$PWD"; }} >{state.name}' EXIT"""
    for block in blocks_of(page):
        if not block.runs:
            continue
        print(f"== {page.name}, line {block.line}", file=sys.stderr, flush=True)
        padded = "\n" * block.line + block.code  # so that errors give the page's line
        if block.language == "python":
            exec(compile(padded, page, "exec"), names)
        elif subprocess.call(["bash", "-c", f"{restore}; {keep}; {padded}", page.name]):
            sys.exit(f"this block failed:\n{block.code}")
