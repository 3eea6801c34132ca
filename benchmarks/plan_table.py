#!/usr/bin/env python3
"""Prints a plan.json as Markdown: our fastest kernel for each shape, beside the library's.

The status is 1 if a kernel was dropped.
"""

import argparse
import json
import sys
from pathlib import Path

Times = dict[str, float]


def fastest(times: Times, from_library: bool) -> tuple[str, float] | None:
    side = {k: v for k, v in times.items() if k.startswith(("cudnn", "cublas")) == from_library}
    return min(side.items(), key=lambda item: item[1], default=None)


def cells_of(times: Times) -> list[str]:
    ours, theirs = fastest(times, False), fastest(times, True)
    cells = [f"{best[0]} | {best[1]:.1f}" if best else " | " for best in (ours, theirs)]
    return [*cells, f"{theirs[1] / ours[1]:.2f}" if ours and theirs else ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plan", type=Path)
    plan = json.loads(parser.parse_args().plan.read_text())
    print("| operation | shape | ours | µs | cuDNN or cuBLAS | µs | theirs over ours |")
    print("|---" * 7 + "|")
    dropped = []
    for entry in plan:
        operation, shape = entry["operation"], entry["shape"]
        print(f"| {' | '.join([operation, shape, *cells_of(entry['microseconds'])])} |")
        for name, reason in entry.get("dropped", {}).items():
            dropped.append(f"Dropped: {name}, for {operation} {shape}: {reason}")
    print("", *dropped, sep="\n")
    sys.exit(1 if dropped else 0)


if __name__ == "__main__":
    main()
