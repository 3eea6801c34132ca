#!/usr/bin/env bash
# What the compiler made of the CUDA kernels: no local memory anywhere, and tensor-core
# instructions and 16-byte copies in the tile products.
#
# usage: machine_code.sh LIBRARY
set -euo pipefail
command -v cuobjdump nvdisasm | grep -c . | grep -qx 2 || { echo "skipped: needs cuobjdump and nvdisasm"; exit 77; }

cuobjdump --dump-resource-usage "$1" | awk '
  /Function/ { name = $2 }
  /REG:/ { ++kernels; if (!/STACK:0 .*LOCAL:0 /) { print "local memory in", name, $0; ++bad } }
  END { print kernels, "kernels"; exit bad > 0 || kernels == 0 }'

cuobjdump --dump-sass "$1" | awk '
  /Function :/ { name = $3; ++kernel; if (name ~ /(product|assign|scores)_kernel/) products[kernel] = name }
  /HMMA\.1688\.F32\.TF32/ { hmma[kernel] = 1 }
  /LDGSTS.*\.128/ { wide[kernel] = 1 }
  /LDG\.E\.128/ { ++wide_loads }
  END {
    for (k in products) { ++count; if (!hmma[k] || !wide[k]) { print "no HMMA or no 16-byte copy in", products[k]; ++bad } }
    print count, "tile products;", wide_loads, "16-byte loads in other kernels"
    exit bad > 0 || count == 0 || wide_loads == 0
  }'
