#!/usr/bin/env bash
# Runs a file of tests with $PYTHON, or else the system's Python. Status 77 tells CTest that nothing
# could run. With PARSIMONY_ONLY_SKIPPED=1 it runs only the tests that it skipped the last time.
python=${PYTHON:-/usr/bin/python3}
"$python" -c 'import pytest, numpy, PIL' || { echo "skipped: needs pytest, NumPy and Pillow"; exit 77; }
cd "$(dirname "$0")/../.." || exit
lists=${PARSIMONY_BIN:-build/release/bin}/../skipped
mkdir -p "$lists"
list=$lists/$(basename "$1" .py)
tests=("$@")
[[ -n ${PARSIMONY_ONLY_SKIPPED:-} ]] && mapfile -t tests <"$list"
((${#tests[@]})) || exit 77
PARSIMONY_SKIPPED=$list exec "$python" -B -m pytest -q "${tests[@]}"
