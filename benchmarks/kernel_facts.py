#!/usr/bin/env python3
"""Counts what the compiler made of some CUDA kernels, as a Markdown table. It needs no GPU."""

import argparse
import re
import subprocess
from pathlib import Path

Code = list[tuple[int, str]]  # addresses and instructions


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def main_loop(code: Code, marker: str) -> Code:
    """Of the loops that hold no other, the one with the most instructions that match."""
    jumps = ((re.search(r"BRA\S* (?:\S+, )?(0x\w+)", text), end) for end, text in code)
    loops = [(int(jump[1], 16), end) for jump, end in jumps if jump and int(jump[1], 16) < end]
    bodies = [[line for line in code if begin <= line[0] <= end] for begin, end in loops]
    bodies = [body for body in bodies if any(re.search(marker, text) for _, text in body)]
    inner = [one for one in bodies if not any(set(other) < set(one) for other in bodies)]
    return max(inner, key=lambda body: sum(bool(re.search(marker, text)) for _, text in body))


def loads_in_flight(loop: Code) -> int:
    """The most 16-byte loads that are issued before the result of any of them is read."""
    waiting: list[set[int]] = []
    most = 0
    for _, text in loop:
        registers = [int(number) for number in re.findall(r"\bR(\d+)", text)]
        read = set(registers if "STG" in text else registers[1:])
        if any(read & load for load in waiting):
            waiting = []
        if re.search(r"LDG\S*\.128", text):
            waiting.append(set(range(registers[0], registers[0] + 4)))
            most = max(most, len(waiting))
    return most


def row_of(name: str, code: Code, registers: str) -> str:
    on_wgmma = any("HGMMA" in text for _, text in code)
    loop = main_loop(code, "HGMMA" if on_wgmma else r"LDG\S*\.128")
    if on_wgmma:
        text = "\n".join(text for _, text in loop)
        groups, products = (
            int(re.findall(rf"{wait}, (0x\w+)", text)[0], 16) + 1
            for wait in ("DEPBAR.LE SB0", "DEPBAR.LE gsb0")
        )
        in_flight = (
            f"{groups * text.count('LDGSTS')} copies; {products} x {text.count('HGMMA')} products"
        )
    else:
        in_flight = str(loads_in_flight(loop))
    before = code.index(loop[0])
    return f"| {name} | {len(code)} | {before} | {len(loop)} | {registers} | {in_flight} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="build/release/libparsimony.a")
    parser.add_argument("kernels", help="a regular expression on their C++ names")
    parser.add_argument("--arch", default="sm_90a")
    arguments = parser.parse_args()
    dump = ("cuobjdump", "-arch", arguments.arch, arguments.library)
    registers = dict(re.findall(r"Function (\S+):\s+REG:(\d+)", output_of(*dump, "-res-usage")))
    listings = [part.split("\n", 1) for part in output_of(*dump, "-sass").split("Function : ")[1:]]
    names = output_of("c++filt", "--no-params", *(symbol for symbol, _ in listings)).splitlines()
    print("| kernel | instructions | before the loop | in it | registers | in flight |")
    print("|---|---|---|---|---|---|")
    for name, (symbol, listing) in sorted(zip(names, listings, strict=True)):
        short = re.sub(r"(\w+|\(anonymous namespace\))::", "", name)
        if re.search(arguments.kernels, short):
            lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.+?) ?;", listing)
            code = [(int(address, 16), text) for address, text in lines if text != "NOP"]
            print(row_of(short, code, registers[symbol]))


if __name__ == "__main__":
    main()
