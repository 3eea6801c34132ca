#!/usr/bin/env bash
# Downloads a data set or pretrained weights from the publisher, and checks them.
#
# usage: datasets/download.sh mnist|cifar10|cifar100|cub|resnet18|resnet50|dinov2-small|vit-base [DIR]      DIR is ./data by default
set -euo pipefail
target=${2:-data}

fail() { echo "download.sh: $1" >&2 && exit "${2:-1}"; }

# fetch URL FILE CHECKSUM READER [md5sum|sha256sum]. READER turns the file into the bytes that the checksum is of.
fetch() {
  echo "downloading $1" >&2
  curl --fail --location --retry 3 --progress-bar --output "$2" "$1" || fail "cannot download $1"
  [[ $("$4" <"$2" | "${5:-md5sum}") == "$3 "* ]] || fail "$1 has the wrong checksum; nothing was kept"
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

# weights REPOSITORY CREDIT SHA256
weights() {
  echo "$1, $2; Apache 2.0" >&2
  fetch "${HF_ENDPOINT:-https://huggingface.co}/$1/resolve/main/model.safetensors" "$work/$folder" "$3" cat sha256sum
}
timm="trained on ImageNet by Wightman, Touvron and Jegou (ResNet strikes back, 2021)"

case ${1:-} in
  resnet18) folder=$1.safetensors
    get=(weights "timm/$1.a1_in1k" "$timm" 80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612) ;;
  resnet50) folder=$1.safetensors
    get=(weights "timm/$1.a1_in1k" "$timm" 773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb) ;;
  dinov2-small) folder=$1.safetensors
    get=(weights "facebook/$1" "by Oquab et al. (DINOv2, 2023)" ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1) ;;
  vit-base) folder=$1.safetensors
    get=(weights "google/$1-patch16-224" "by Dosovitskiy et al. (ViT, 2021)" 1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d) ;;
  mnist) folder=mnist get=(mnist) ;;
  cifar10) folder=cifar-10-batches-bin
    get=(archive https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz c32a1d4ab5d03f1284b67883e8d87530) ;;
  cifar100) folder=cifar-100-binary
    get=(archive https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz 03b5dce01913d631647c71ecec9e9cb8) ;;
  cub) folder=CUB_200_2011
    get=(archive https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz 97eceeb196236b17998738112f37df78) ;;
  *) fail "usage: datasets/download.sh mnist|cifar10|cifar100|cub|resnet18|resnet50|dinov2-small|vit-base [DIR]" 2 ;;
esac

if [[ ! -e $target/$folder ]]; then
  mkdir -p "$target"
  work=$(mktemp -d "$target/.download-XXXXXX")
  trap 'rm -rf "$work"' EXIT
  "${get[@]}"
  mv "$work/$folder" "$target/"
fi
echo "$target/$folder"
