#!/usr/bin/env bash
# Builds one of the course's programs, and runs it. docs/course/README.md goes through them.
#
# usage: examples/course/run.sh PROGRAM [ARGUMENT...]
#
# If PARSIMONY_PREFIX names an installed Parsimony, the engine is taken from there and not built.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
course=$root/examples/course build=$root/build/course

program=${1:-}
if [[ ! -f $course/$program.cpp && $program != own_network && $program != residual ]]; then
  echo "usage: $0 PROGRAM [ARGUMENT...]" >&2
  echo "The programs are: $(basename --suffix .cpp "$course"/*.cpp | xargs) own_network residual" >&2
  exit 2
fi
shift

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" >&2 && false; }
}

prefix=${PARSIMONY_PREFIX:-$build/engine}
if [[ -z ${PARSIMONY_PREFIX:-} ]]; then
  # In the folder of `make demo` and `make build`, so that the engine is compiled only once.
  engine=$root/build/release
  if [[ ! -e $engine/build.ninja ]]; then
    "$root/scripts/install_packages.sh" demo >&2
    echo "The first build takes a few minutes." >&2
    quietly cmake -S "$root" --preset release -DPARSIMONY_DEMO=ON
  fi
  cmake --build "$engine" --parallel "$(nproc)" >&2
  quietly cmake --install "$engine" --prefix "$prefix"
fi

quietly cmake -S "$course" -B "$build" -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
quietly cmake --build "$build" --target "$program"
exec "$build/$program" "$@"
