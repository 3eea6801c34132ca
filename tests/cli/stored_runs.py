"""Has a release write small runs of every kind that it knows, for test_stored_runs.py.

usage: PARSIMONY_BIN=THAT_RELEASE/bin python3 stored_runs.py ../data/runs-of-COMMIT.tar.xz
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from helpers import checkpoint, command, run, save_tensors, write_classes

COMMON = "--data data --image-size 8 --batch 6 --threads 1 --no-report --log-every 1 --resume"
CLUSTERED = "--init cifarnet.safetensors --cluster sample --clusters 3 --lr 0.001"
KINDS = {
    "classifier": f"{CLUSTERED} --flip --validation 0.2",
    "autoencoder": "--init autoencoder.safetensors --cluster sample --clusters 3",
    "sweep": f"{CLUSTERED} --sweep seed 0 1",
    "frozen": "--init cifarnet.safetensors --freeze conv3",
    "few-labels": "--init cifarnet.safetensors --freeze fc1 --spread --labels few.csv",
    "concepts": "--init resnet20.safetensors --preset resnet20,concepts --clusters 6 --lr 0.001",
}
GROUP = "--data data --init classifier --groups 3 --ask 3 --out groups"


def training(kind, steps):
    program = "autoencoder" if kind == "autoencoder" else "classify"
    return program, COMMON, KINDS[kind], "--steps", steps, "--out", kind


def folder_of(kind):
    return Path("sweep/seed=1" if kind == "sweep" else kind)


def outputs(kind):
    if kind == "autoencoder":
        run("inspect", "features autoencoder --split test --out features.npy")
        return np.load("features.npy").ravel().tolist()
    files = sorted(Path("data").glob("*/*"))
    results = json.loads(run("inspect", "predict --json", folder_of(kind), *files).stdout)
    return [c["probability"] for r in results for c in sorted(r["top"], key=lambda c: c["label"])]


def write_narrow_weights(program, model, *flags):
    """Only four units of each layer live, so that the checkpoints compress well."""
    run(program, COMMON, *flags, "--steps 0 --out start")
    arrays = {
        k: v.copy()
        for k, v in checkpoint(Path("start")).items()
        if v.ndim and k[:6] not in ("state.", "input.")
    }
    for name, array in arrays.items():
        array += 0.1 if name.endswith(".weight") else 0
        array[4:] = 0
        if array.ndim > 1:
            array[:, 4:] = 0
    save_tensors(Path(f"{model}.safetensors"), arrays, {})
    shutil.rmtree("start")


def store(kind):
    if kind == "classifier":
        with subprocess.Popen(command(*training(kind, 1000)), stderr=subprocess.PIPE) as stopped:
            next(line for line in stopped.stderr if line.startswith(b"step 3/"))
            stopped.terminate()
            stopped.stderr.read()
    else:
        run(*training(kind, 4))
    steps = int(checkpoint(folder_of(kind))["state.steps"][0]) + 2
    shutil.copytree(kind, "as-stored")
    before = outputs(kind)
    run(*training(kind, steps))
    result = {"before": before, "steps": steps, "after": outputs(kind)}
    shutil.rmtree(kind)
    os.rename("as-stored", kind)
    return result


def main(archive):
    write_classes(Path("data"), ("a", "b", "c"), 8, 8)
    Path("few.csv").write_text(
        "path,label\n" + "".join(f"{c}/{i}.png,{c}\n" for c in "abc" for i in range(3))
    )
    known = run("classify", "--help").stdout
    kinds = [k for k in KINDS if all(w in known for w in KINDS[k].split() if w.startswith("--"))]
    kinds = [k for k in kinds if k != "concepts" or "--through-centers" in known]
    write_narrow_weights("classify", "cifarnet", "--conv-std 0.3")
    write_narrow_weights("autoencoder", "autoencoder")
    if "concepts" in kinds:
        write_narrow_weights("classify", "resnet20", "--model resnet20")
    Path("expected.json").write_text(json.dumps({kind: store(kind) for kind in kinds}))
    if "few-labels" in kinds:
        run("group", GROUP)
        Path("groups/ask.csv").write_text(
            Path("groups/ask.csv").read_text().replace(",\n", ",café\n")
        )
    for config in Path().rglob("config.toml"):
        config.write_text(config.read_text().replace(f"{Path.cwd()}/", ""))
    subprocess.run(["tar", "-cJf", archive, "--owner=0", "--group=0", "."], check=True)


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(target)
