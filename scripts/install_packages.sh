#!/usr/bin/env bash
# Installs the missing Debian or Ubuntu packages of the named groups.
#
# usage: scripts/install_packages.sh [--print] demo|python|build|test|mpi|checks|cache...
#
# With --print it installs nothing, and prints the command that would, if any is needed.
set -euo pipefail
only_prints=false
[[ ${1:-} == --print ]] && only_prints=true && shift
demo="g++ cmake ninja-build pkg-config curl ca-certificates libhwy-dev libcli11-dev nlohmann-json3-dev libfmt-dev
      libtomlplusplus-dev zlib1g-dev libstb-dev libjpeg-dev libexif-dev libwebp-dev libtiff-dev libcairo2-dev
      libheif-dev liblcms2-dev libpango1.0-dev libcsv-dev libxxhash-dev libkainjow-mustache-dev libcurl4-openssl-dev
      libsentencepiece-dev fonts-dejavu-core"
declare -A groups=(
  [demo]="$demo"
  [build]="$demo catch2 libbenchmark-dev libboost-context-dev"
  [test]="python3-pytest python3-numpy python3-pil git dpkg-dev file"
  [python]="$demo python3-dev python3-venv"
  [cache]="ccache"
  [mpi]="libopenmpi-dev openmpi-bin"
  [checks]="clang-format clang-tidy libomp-dev chromium python3-venv"
)
wanted=()
for group in "$@"; do read -rd '' -a more <<<"${groups[$group]}" || wanted+=("${more[@]}"); done

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. The build needs the equivalents of: ${wanted[*]}"
  exit
fi
missing=()
for package in "${wanted[@]}"; do
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

# Ubuntu ships libheif's decoders as packages of their own.
add_decoders() {
  [[ ${missing[*]} == *libheif* ]] || return 0
  mapfile -t -O "${#missing[@]}" missing < <(apt-cache pkgnames libheif-plugin | grep -E -- '-(libde265|dav1d)$')
}
if $only_prints; then
  add_decoders
  echo "sudo apt-get update && sudo apt-get install ${missing[*]}"
  exit
fi

echo "Installing with apt-get: ${missing[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
add_decoders
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
