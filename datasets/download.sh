#!/usr/bin/env bash
# Downloads a data set from its publisher, checks it, and unpacks it.
#
# usage: datasets/download.sh mnist|cifar10|cifar100|cub [DIR]      DIR is ./data by default
set -euo pipefail
target=${2:-data}

fail() { echo "download.sh: $1" >&2 && exit "${2:-1}"; }

# fetch URL FILE MD5 READER. READER turns the file into the bytes that the checksum is of.
fetch() {
  echo "downloading $1" >&2
  curl --fail --location --retry 3 --progress-bar --output "$2" "$1" || fail "cannot download $1"
  [[ $("$4" <"$2" | md5sum) == "$3 "* ]] || fail "$1 has the wrong checksum; nothing was kept"
}

archive() {
  fetch "$1" "$work/archive" "$2" cat
  tar -xzf "$work/archive" -C "$work"
}

mnist() {
  local file
  mkdir "$work/mnist"
  for file in train-images-idx3:6bbc9ace898e44ae57da46a324031adb train-labels-idx1:a25bea736e30d166cdddb491f175f624 \
    t10k-images-idx3:2646ac647ad5339dbf082846283269ea t10k-labels-idx1:27ae3e4e09519cfbb04c329615203637; do
    fetch "https://ossci-datasets.s3.amazonaws.com/mnist/${file%:*}-ubyte.gz" "$work/mnist/${file%:*}-ubyte.gz" "${file#*:}" zcat
  done
}

case ${1:-} in
  mnist) folder=mnist get=(mnist) ;;
  cifar10) folder=cifar-10-batches-bin
    get=(archive https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz c32a1d4ab5d03f1284b67883e8d87530) ;;
  cifar100) folder=cifar-100-binary
    get=(archive https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz 03b5dce01913d631647c71ecec9e9cb8) ;;
  cub) folder=CUB_200_2011
    get=(archive https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz 97eceeb196236b17998738112f37df78) ;;
  *) fail "usage: datasets/download.sh mnist|cifar10|cifar100|cub [DIR]" 2 ;;
esac

if [[ ! -e $target/$folder ]]; then
  mkdir -p "$target"
  work=$(mktemp -d "$target/.download-XXXXXX")
  trap 'rm -rf "$work"' EXIT
  "${get[@]}"
  mv "$work/$folder" "$target/"
fi
echo "$target/$folder"
