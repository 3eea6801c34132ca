#!/usr/bin/env bash
# What the compiler made of the CUDA kernels: no local memory anywhere, and tensor-core
# instructions and 16-byte copies in the tile products: HMMA for sm_80, and also HGMMA for sm_90a.
# No wgmma waits for the one before it, and an overlapped loop leaves one group running.
# FMA tiles shuffle nothing, and on sm_90a no convolution kernel has over 4,000 instructions.
#
# usage: machine_code.sh LIBRARY
set -euo pipefail
command -v cuobjdump nvdisasm | grep -c . | grep -qx 2 || { echo "skipped: needs cuobjdump and nvdisasm"; exit 77; }

cuobjdump --dump-resource-usage "$1" | awk '
  /Function/ { name = $2 }
  /REG:/ { ++kernels; if (!/STACK:0 .*LOCAL:0 /) { print "local memory in", name, $0; ++bad } }
  END { print kernels, "kernels"; exit bad > 0 || kernels == 0 }'

cuobjdump --dump-sass "$1" | awk '
  /^arch = / { arch = $3 }
  /Function :/ {
    name = $3; ++kernel
    on_wgmma = name ~ /wgmma_product_kernel|(scores|bf16_product)_kernel.*MultiplierE2/
    if (on_wgmma && arch == "sm_90a") wanted[kernel] = "HGMMA"
    overlapped[kernel] = arch == "sm_90a" && name ~ /WarpgroupTileI(Li[0-9]+E)+Lb1E/
    plain[kernel] = name ~ /product_kernel.*MultiplierE3/
    limited[kernel] = arch == "sm_90a" && name ~ /(product|correlate|weight_sums|first_forward|first_weights)_kernel/
    if (!on_wgmma && name !~ /MultiplierE3/ && arch != "sm_75" && name ~ /(product|scores|correlate|weight_sums)_kernel/) wanted[kernel] = "HMMA"
    # Bytes reach the tensor cores through cuBLASLt, and ours is the kernel on dp4a.
    if (name ~ /byte_product_kernel/) { delete wanted[kernel]; lacks_dp4a[kernel] = 1 }
    names[kernel] = arch " " name
  }
  /^ +\/\*[0-9a-f]+\*\/ / { ++size[kernel] }
  /SHFL|HMMA/ && plain[kernel] { print "more than FMAs in", names[kernel]; plain[kernel] = 0; ++bad }
  /HMMA\.(1688\.F32\.TF32|16816\.F32\.BF16)/ { has[kernel, "HMMA"] = 1 }
  /IDP\.4A/ { delete lacks_dp4a[kernel] }
  /HGMMA\..*(TF32|BF16)/ { has[kernel, "HGMMA"] = 1; ++hgmma }
  /WARPGROUP.DEPBAR/ { ++waits[kernel] }
  /WARPGROUP.DEPBAR.LE gsb0, 0x1/ { leaves_one[kernel] = 1 }
  /LDGSTS.*\.128/ { wide[kernel] = 1 }
  /LDG\.E\.128/ { ++wide_loads }
  END {
    for (k in wanted) { ++count; if (!has[k, wanted[k]] || !wide[k]) { print "no", wanted[k], "or no 16-byte copy in", names[k]; ++bad } }
    for (k in lacks_dp4a) { print "no dp4a in", names[k]; ++bad }
    for (k in overlapped) if (waits[k] > 1 + overlapped[k] || overlapped[k] != leaves_one[k] + 0) { print waits[k] + 0, "waits for wgmma in", names[k]; ++bad }
    for (k in limited) if (limited[k]) {
      if (size[k] > longest) longest = size[k]
      if (size[k] > 4000) { print size[k], "instructions in", names[k]; ++bad }
    }
    print "the longest convolution kernel on sm_90a has", longest + 0, "instructions"
    print count, "tile products;", hgmma + 0, "HGMMA;", wide_loads, "16-byte loads in other kernels"
    exit bad > 0 || count == 0 || wide_loads == 0
  }'
