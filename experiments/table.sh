#!/usr/bin/env bash
# Trains a table's methods and seeds, and prints it beside the paper's. Run it again to resume what
# is unfinished; finished runs are left as they are.
#
# usage: experiments/table.sh 1|2|3|4|5 [OPTION...] [-- TRAINING FLAG...]
#   --short       Tables 2 and 3 on the CPU schedule
#   --seeds N     seeds per method (4, as in the paper)
#   --only REGEX  only the presets that match
#   --data DIR    holds what datasets/download.sh brings (data)
#   --out DIR     for the runs (runs)
#   --bin DIR     the binaries (build/release/bin)
#   --device D    for training: auto, cpu or cuda
#   --list        print the tasks, one per line
#   --task N      do only task N, counted from 0, and print no table
# Tables 4 and 5 need pretrained weights: add -- --init FILE
set -euo pipefail
usage() { sed -n '2,/^set/s/^# \?//p' "$0" && exit "$1"; }

table=${1:-} short='' seeds=4 only='' data=data out=runs list=false task='' device=auto
bin=$(dirname "$0")/../build/release/bin
[[ $table == --help ]] && usage 0
[[ $table == [1-5] ]] || usage 2 >&2
shift
while (($#)); do
  case $1 in
    --short) [[ $table == [23] ]] || usage 2 >&2; short=-short ;;
    --list) list=true ;;
    --seeds | --only | --data | --out | --bin | --task | --device) (($# > 1)) || usage 2 >&2; declare "${1#--}=$2"; shift ;;
    --) shift; break ;;
    *) usage 2 >&2 ;;
  esac
  shift
done
[[ $seeds =~ ^[1-9][0-9]*$ && $task =~ ^(0|[1-9][0-9]*)?$ ]] || usage 2 >&2

# Table 3 reads Table 2's runs.
folder=$out/table${table/3/2}
case $table in
  1) presets=(mnist-{baseline,sample}) ;;
  2) presets=(cifar{10,100}-{baseline,sample,spatial,channel} cifar{10,100}-{weight-decay,dropout,decov}) ;;
  3) presets=(cifar100-{baseline,sample}) ;;
  4) presets=(cub-{baseline,sample,spatial,channel}) ;;
  5) presets=(cub-{baseline,sample}) ;;
esac
declare -A folders=([mnist]=mnist [cifar10]=cifar-10-batches-bin [cifar100]=cifar-100-binary [cub]=CUB_200_2011)

tasks=()
for ((seed = 0; seed < seeds; ++seed)); do
  for preset in "${presets[@]}"; do
    if [[ $preset =~ $only ]]; then tasks+=("$preset$short-$seed"); fi
  done
done
((${#tasks[@]} > ${task:-0})) || { echo "table.sh: there are only ${#tasks[@]} tasks" >&2 && exit 2; }
if $list; then printf '%s\n' "${tasks[@]}" && exit; fi

# Slurm kills what is left of a job once this script exits, so it waits for the run to save.
until_saved() {
  "$@" &
  trap 'kill -TERM $! 2>/dev/null; trap "" TERM INT; wait $!; exit 143' TERM INT
  wait $!
  trap - TERM INT
}

program=classify clean=()
((table == 1)) && program=autoencoder
((table == 5)) && clean=(--seen-classes paper)
train() { until_saved "$bin/parsimony-$program" --device "$device" "${clean[@]}" "$@" >&2; }

if [[ $task ]]; then
  tasks=("${tasks[task]}")
  name=${tasks[0]}
  train --preset "${name%-*}" --seed "${name##*-}" --data "$data/${folders[${name%%-*}]}" --out "$folder/$name" --resume "$@"
else
  # One sweep for each data set.
  for set in mnist cifar10 cifar100 cub; do
    mapfile -t chosen < <(printf '%s\n' "${tasks[@]}" | sed -n "s/^\($set-.*\)-0$/\1/p")
    ((${#chosen[@]})) || continue
    mapfile -t numbers < <(seq 0 $((seeds - 1)))
    train --sweep preset "${chosen[@]}" --sweep seed "${numbers[@]}" --data "$data/${folders[$set]}" --out "$folder" "$@"
  done
fi

results=()
for name in "${tasks[@]}"; do
  run=$folder/$name
  if ((table == 3)) && [[ ! -e $run/nmi.json ]]; then "$bin/parsimony-inspect" nmi "$run" --save >&2; fi
  if ((table == 5)); then
    [[ -e $run/zero-shot/summary.json ]] ||
      "$bin/parsimony-zeroshot" --data "$data/${folders[cub]}" --run "$run" --seed "${name##*-}" --out "$run/zero-shot" >&2
    run=$run/zero-shot
  fi
  results+=("$run")
done
[[ $task ]] || "$bin/parsimony-inspect" table "${results[@]}"
