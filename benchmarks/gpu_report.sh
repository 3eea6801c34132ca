#!/usr/bin/env bash
# Tests and times a build on this machine's GPU. It writes OUT_DIR/report.md, and packs that with the
# raw figures into OUT_DIR.tar.gz. A part that fails or runs out of time is recorded, and the others
# still run. The time limits add up to under half an hour.
#
# usage: benchmarks/gpu_report.sh [--cpu] [BIN_DIR [OUT_DIR]]     --cpu: only what needs no GPU
set -u
here=$(dirname "$0")
only_cpu=false
[[ ${1:-} == --cpu ]] && only_cpu=true && shift
bin=${1:-$here/../build/release/bin}
out=${2:-gpu-report}
python=${PYTHON:-python3}
mkdir -p "$out" || exit
details=$out/details.md
failures=0
: >"$details"
printf '# Parsimony on %s\n\n| part | outcome | seconds |\n|---|---|---|\n' "$(uname -sm)" >"$out/report.md"

record() { echo "| $1 | $2 | $3 |" | tee -a "$out/report.md"; }

# part TITLE SECONDS COMMAND...
part() {
  local title=$1 limit=$2 start=$SECONDS outcome
  shift 2
  printf '\n## %s\n\n```\n$ %s\n' "$title" "$*" >>"$details"
  timeout --kill-after 1 "$limit" "$@" >>"$details" 2>&1
  case $? in
    0) outcome=passed ;;
    77) outcome=skipped ;;
    127) outcome="skipped: not installed" ;;
    124 | 137) outcome="cut off at its time limit" ;;
    *) outcome=FAILED ;;
  esac
  [[ $outcome == FAILED || $outcome == cut* ]] && failures=$((failures + 1))
  echo '```' >>"$details"
  record "$title" "$outcome" $((SECONDS - start))
}

bench() {
  part "$1" "$2" "$bin/parsimony-bench" --device "$3" --benchmark_filter="$4" --benchmark_min_time="$5" \
    --benchmark_out="$out/$1.json" "${@:6}"
}

# tuned_steps TITLE SECONDS DEVICE CASES: the steps, and then each shape's kernels beside cuDNN's.
tuned_steps() {
  rm -f "$out/$1-plan.json"
  bench "$@" 0.2 --tune on --plan-out "$out/$1-plan.json"
  [[ -e $out/$1-plan.json ]] || return
  part "$1-kernels" 10 "$python" "$here/plan_table.py" "$out/$1-plan.json"
  "$python" "$here/plan_table.py" "$out/$1-plan.json" | grep -v '^| [^Co]'  # the convolutions, on the screen too
}

peers() {
  if "$python" -c 'import torch' 2>/dev/null; then
    part "$1" "$2" "$python" "$here/compare.py" --bin "$bin" --rounds 1 --seconds 0.2 --chart "$out/$1.png" "${@:3}"
  else
    record "$1" "skipped: no PyTorch" 0
  fi
}

# timeline TITLE SECONDS CASE: every kernel of one replayed step, with its start and length.
timeline() {
  if [[ -e $bin/timeline.so ]]; then
    part "$1" "$2" bash -c 'PARSIMONY_TIMELINE=$1 CUDA_INJECTION64_PATH=$2/timeline.so "$2/parsimony-bench" \
      --device cuda --benchmark_filter="$3" --benchmark_min_time=0.05 && "$4" "$5/timeline.py" "$1"' \
      - "$out/$1.tsv" "$(realpath "$bin")" "^$3/manual" "$python" "$here"
  else
    record "$1" "skipped: built without CUPTI" 0
  fi
}

# unless_it_lacks NAME FLAG FUNCTION TITLE ...: a T4 has no bfloat16, and a build may have no cuDNN.
unless_it_lacks() {
  if "$bin/parsimony-classify" --device cuda "$2" --dry-run 2>&1 | grep -q "has no $1"; then
    record "$4" "skipped: no $1" 0
  else
    "${@:3}"
  fi
}

# The parts that matter most come first.
on_gpu() {
  local tests=(env PARSIMONY_TEST_DEVICE=cuda "$bin/parsimony-tests") tool model
  part gpu 5 nvidia-smi
  part ptx-wrappers 10 "${tests[@]}" "[ptx]"
  part wgmma-wrappers 10 "${tests[@]}" "[wgmma]"
  part tests 150 "${tests[@]}" "[device]~[bf16],[ladder],[general]"
  part bf16-tests 60 "${tests[@]}" "[bf16]"
  for model in cifarnet autoencoder alexnet resnet20 resnet18 resnet50 dinov2-small; do
    tuned_steps $model 70 cuda "^step/$model/(none|sample)/manual"
  done
  local plain='^step/.*/none/manual'
  bench steps-by-rule 60 cuda "$plain" 0.2 --tune off
  bench steps-on-own-kernels 110 cuda "$plain" 0.2 --kernels own
  unless_it_lacks cuDNN --conv=cudnn bench steps-on-cudnn 110 cuda "$plain" 0.2 --conv cudnn
  unless_it_lacks bfloat16 --precision=bf16 bench steps-in-bf16 150 cuda "$plain" 0.2 --precision bf16
  bench attention 30 cuda '^attention/' 0.001
  timeline timeline-cifarnet 15 step/cifarnet/sample
  timeline timeline-alexnet 40 step/alexnet/channel
  unless_it_lacks cuDNN --conv=cudnn part cudnn-tests 25 "${tests[@]}" "[cudnn]"
  for tool in memcheck racecheck; do
    part $tool 120 env PARSIMONY_TEST_DEVICE=cuda compute-sanitizer --tool $tool --error-exitcode 1 \
      "$bin/parsimony-tests" "every operation matches the reference"
  done
  # A cold run sweeps the cache before each launch, so short minimum times are enough.
  bench clustering 100 cuda '^cluster/cifarnet/.*conv[13]/(assign|loss)/|alexnet/.*conv[12]/loss/' 0.001
  if "$python" -c 'import parsimony_torch' 2>/dev/null; then
    part package-tests 30 "$python" -m pytest -q "$here/../tests/package/test_loss.py" -m gpu
    part package 20 "$python" "$here/package.py" --device cuda --seconds 0.02
  else
    record package "skipped: pip install '.[torch]' first" 0
  fi
  if "$python" -c 'import parsimony' 2>/dev/null; then
    part python 20 "$python" -m pytest -q "$here/../tests/package/test_gpu_kmeans.py"
  else
    record python "skipped: pip install . first" 0
  fi
  peers peers 170 --device cuda --filter 'step/cifarnet|cifarnet.*conv1' --autotune 'step/cifarnet/sample'
  peers resnet-peers 150 --device cuda --filter 'resnet(20|18)' --compile resnet
  unless_it_lacks bfloat16 --precision=bf16 peers bf16-peers 200 --device cuda --precision bf16 --filter 'step/resnet50|attention' --compile resnet
}

if ! $only_cpu; then
  if "$bin/parsimony-classify" --device cuda --dry-run >>"$details" 2>&1; then
    on_gpu
  else
    record gpu "FAILED: no usable GPU" 0
    failures=1
  fi
fi
bench cpu-cifarnet 25 cpu 'step/cifarnet/[a-z]*/|conv/cifarnet/conv3' 0.05
$only_cpu && tuned_steps cpu-tuned 25 cpu '^step/cifarnet/none/'
$only_cpu && peers cpu-peers 90 --filter 'step/cifarnet/sample|cifarnet/channel/conv[13]/[lk]' --compile '^$'

cat "$details" >>"$out/report.md" && rm "$details"
packed=$(realpath "$out")
tar -czf "$packed.tar.gz" -C "$(dirname "$packed")" -- "$(basename "$packed")" || failures=1
echo "report: $out/report.md"
echo "the file to send: $packed.tar.gz"
((failures == 0))
