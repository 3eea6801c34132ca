#!/usr/bin/env python3
"""Prints a training step kernel by kernel, from what timeline.so recorded.

usage: timeline.py FILE

Branches start in no fixed order, so this is one real step: the one of median length.
"""

import re
import sys
from pathlib import Path
from typing import NamedTuple


class Kernel(NamedTuple):
    start: int
    end: int
    blocks: int
    threads: int
    registers: int
    name: str


def steps_of(text: str) -> list[list[Kernel]]:
    kernels = []
    for line in text.splitlines():
        start, end, blocks, threads, registers, name = line.split("\t")
        kernels.append(
            Kernel(int(start), int(end), int(blocks), int(threads), int(registers), name)
        )
    steps: list[list[Kernel]] = [[]]
    for kernel in sorted(kernels):
        steps[-1].append(kernel)
        if "finish_kernel" in kernel.name:
            steps.append([])
    return steps[:-1]


def nanoseconds(step: list[Kernel]) -> int:
    return max(kernel.end for kernel in step) - step[0].start


def main() -> None:
    steps = sorted(steps_of(Path(sys.argv[1]).read_text())[-50:], key=nanoseconds)
    if not steps:
        sys.exit(f"{sys.argv[1]} holds no training step")
    step = steps[len(steps) // 2]
    print(
        f"{len(step)} kernels in {nanoseconds(step) / 1e3:.0f} us, the median of {len(steps)} steps"
    )
    print("   start      us  blocks threads regs  kernel")
    for k in step:
        name = re.sub(
            r"parsimony::|cuda::|\(anonymous namespace\)::|void |__nv_dl_\w+<", "", k.name
        )
        times = f"{(k.start - step[0].start) / 1e3:8.1f}{(k.end - k.start) / 1e3:8.1f}"
        print(f"{times}{k.blocks:8}{k.threads:8}{k.registers:5}  {name[:90]}")


if __name__ == "__main__":
    main()
