#!/usr/bin/env bash
# Makes a wheel that needs no compiler and none of the build's packages, in build/dist/. It is for the
# Python that $PYTHON names, or else python3. docs/install.md says what licences it comes under.
#
# usage: scripts/portable_wheel.sh [WHEEL]     WHEEL: one that `pip wheel` has built already
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "$0")")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

(($#)) || "$root/scripts/install_packages.sh" python
"${PYTHON:-python3}" -m venv "$work/tools"
export PATH=$work/tools/bin:$PATH
pip install --quiet 'auditwheel==6.8.*' patchelf wheel
if (($# == 0)); then
  pip wheel --no-deps --wheel-dir "$work" "$root"
  set -- "$work"/parsimony-*.whl
fi
python "$root/scripts/repair_wheel.py" "$1" "$root/build/dist"
