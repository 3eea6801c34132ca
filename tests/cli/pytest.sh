#!/usr/bin/env bash
# Runs pytest with $PYTHON, or else the system's Python. Status 77 tells CTest that nothing could run.
python=${PYTHON:-/usr/bin/python3}
"$python" -c 'import pytest, numpy, PIL' || { echo "skipped: needs pytest, NumPy and Pillow"; exit 77; }
"$python" -B -m pytest -q "$@"
status=$?
exit $((status == 5 ? 77 : status))
