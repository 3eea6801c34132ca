#!/usr/bin/env python3
"""`auditwheel repair` for machines without a desktop, and with the bundled libraries' licences.

usage: repair_wheel.py WHEEL OUT_DIR      (portable_wheel.sh calls it, on Debian)
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import auditwheel.main
import auditwheel.policy

# auditwheel leaves these out, since every desktop has them. Servers and containers do not.
DESKTOP_LIBRARIES = re.compile(r"lib(X\w+|ICE|SM|GL|glib|gobject|gthread|expat)\b")


def output_of(*words: str | Path) -> str:
    return subprocess.check_output(words, text=True)


def repair(wheel: Path, work: Path) -> Path:
    files = auditwheel.policy._POLICY_JSON_MAP  # it has no option for this
    policies = json.loads(files[auditwheel.policy.Libc.GLIBC].read_text())
    for policy in policies:
        assumed = policy["lib_whitelist"]
        policy["lib_whitelist"] = [name for name in assumed if not DESKTOP_LIBRARIES.match(name)]
    files[auditwheel.policy.Libc.GLIBC] = work / "policy.json"
    (work / "policy.json").write_text(json.dumps(policies))
    sys.argv = ["auditwheel", "repair", "-z", "0", "--wheel-dir", str(work), str(wheel)]
    if auditwheel.main.main():
        sys.exit("auditwheel has failed")
    return next(work.glob("*.whl"))


def add_licences(tree: Path) -> None:
    """Debian's notice for each library, the texts that those refer to, and the sources' names."""
    folder = next(tree.glob("*.dist-info")) / "licenses" / "bundled"
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    packages = {"nlohmann-json3-dev", "libcli11-dev", "libkainjow-mustache-dev"}  # compiled in
    for library in tree.glob("*.libs/*"):
        original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
        packages.add(output_of("dpkg-query", "--search", f"*/{original}").split(":")[0])
    for package in packages:
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt")
    form = "${source:Package}=${source:Version}\n"
    sources = output_of("dpkg-query", "--show", "--showformat", form, *packages).splitlines()
    lines = ["# `apt-get source` fetches each of these.", *sorted(set(sources))]
    (folder / "SOURCES.txt").write_text("\n".join(lines) + "\n")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    wheel, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        output_of(sys.executable, "-m", "wheel", "unpack", repair(wheel, work), "-d", work / "tree")
        (tree,) = (work / "tree").iterdir()
        add_licences(tree)
        print(output_of(sys.executable, "-m", "wheel", "pack", tree, "-d", out), end="")


if __name__ == "__main__":
    main()
