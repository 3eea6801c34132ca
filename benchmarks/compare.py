#!/usr/bin/env python3
"""Times Parsimony beside its peers, prints the ratios as Markdown, and draws their chart."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pytorch_peer
import transformer_peer
from pytorch_peer import Form

OURS = "Parsimony"
MODES = ("sample", "spatial", "channel")
FORMS = {
    "cpu": {
        "PyTorch eager": Form(),
        "torch.compile": Form("all"),
        "compiled loss only": Form("loss"),
    },
    "cuda": {
        "PyTorch eager": Form(),
        "eager in a graph": Form(graph=True),
        "compiled in a graph": Form("all", graph=True),
        "max-autotune in a graph": Form("all", autotuned=True, graph=True),
    },
}
# Milliseconds, by case and then by who ran it.
Times = dict[str, dict[str, float]]


def cases_of(model: str) -> list[str]:
    if model == "dinov2-small":
        return transformer_peer.CASES
    if model.startswith("resnet"):
        return [f"step/{model}/none"]
    layers = [layer for layer in pytorch_peer.RECIPES[model].weights if layer.startswith("conv")]
    steps = [f"step/{model}/{mode}" for mode in ("none", *MODES)]
    losses = [f"cluster/{model}/{mode}/{layer}/loss" for layer in layers for mode in MODES]
    # Sample clustering has as many centres as rows, where a k-means fit has nothing to iterate.
    return steps + losses + [f"cluster/{model}/{mode}/conv1/kmeans-step" for mode in MODES[1:]]


def our_ms(case: str, arguments: argparse.Namespace) -> float:
    flags = [
        f"--{name}={getattr(arguments, name)}"
        for name in ("device", "precision", "threads", "data")
    ]
    pattern = case.replace("kmeans-step", "(assign|update)")
    flags += [
        f"--benchmark_filter=^{pattern}/manual",
        f"--benchmark_min_time={arguments.seconds}",
        "--benchmark_format=json",
    ]
    words = [arguments.bin / "parsimony-bench", *(flag for flag in flags if not flag.endswith("="))]
    output = subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout
    return sum(row["median_ms"] for row in json.loads(output)["benchmarks"])


def contestants(case: str, arguments: argparse.Namespace) -> dict[str, Callable[[], float]]:
    timers = {OURS: lambda: our_ms(case, arguments)}

    def pytorch(form: Form) -> Callable[[], float]:
        form = replace(
            form, autocast=arguments.precision == "bf16", on_gpu=arguments.device == "cuda"
        )
        peer = transformer_peer if case in transformer_peer.CASES else pytorch_peer
        work = peer.prepare(case, form, arguments.device)
        work = pytorch_peer.as_cuda_graph(work) if form.graph else work
        return lambda: pytorch_peer.median_ms(work, arguments.seconds, arguments.device == "cuda")

    def is_wanted(form: Form) -> bool:
        if case.startswith("attention"):
            return not form.compiled and not form.graph
        if form.compiled == "loss" and not re.match("step/.*/(?!none)", case):
            return False
        pattern = arguments.autotune if form.autotuned else arguments.compile
        return not form.compiled or bool(re.search(pattern, case))

    if case.endswith("kmeans-step"):
        import scikit_learn_peer

        return timers | {"scikit-learn": lambda: scikit_learn_peer.iteration_ms(case)}
    if case.startswith("features") and arguments.device == "cpu":
        session = transformer_peer.onnx_features(arguments.threads)
        timers["ONNX Runtime"] = lambda: pytorch_peer.median_ms(session, arguments.seconds)
    forms = FORMS[arguments.device]
    return timers | {name: pytorch(form) for name, form in forms.items() if is_wanted(form)}


def measure(case: str, arguments: argparse.Namespace) -> dict[str, float]:
    """The contestants take turns, so that a slow spell of the machine hits them all."""
    timers, times = contestants(case, arguments), defaultdict(list)
    for _ in range(arguments.rounds):
        for name, timer in timers.items():
            times[name].append(timer())
    return {name: statistics.median(values) for name, values in times.items()}


def table_row(case: str, times: dict[str, float], peers: list[str]) -> str:
    cells = [
        f"{times[peer]:.4g} ({times[peer] / times[OURS]:.1f}x)" if peer in times else ""
        for peer in peers
    ]
    lead = min(ms for name, ms in times.items() if name != OURS) / times[OURS]
    return f"| {case} | {times[OURS]:.4g} | **{lead:.1f}x** | {' | '.join(cells)} |"


def draw(results: Times, peers: list[str], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.55 * len(results)), layout="constrained")
    axes = figure.subplots()
    for peer in peers:
        rows = [(i, times) for i, times in enumerate(results.values()) if peer in times]
        places = [i + 0.22 * (list(times).index(peer) - len(times) / 2) for i, times in rows]
        ratios = [times[peer] / times[OURS] for _, times in rows]
        if rows:
            axes.bar_label(
                axes.barh(places, ratios, 0.2, label=peer), fmt="%.1fx", padding=2, fontsize=8
            )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(results)), list(results))
    axes.set(
        title=title, xlabel="the peer's time over Parsimony's", ylim=(len(results) - 0.5, -0.5)
    )
    axes.margins(x=0.1)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[1] / "build/release/bin")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument(
        "--precision",
        choices=("fp32", "tf32", "bf16"),
        default="tf32",
        help="bf16 meets autocast; a CPU takes tf32 as fp32",
    )
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--data", default="", help="images for Parsimony's steps")
    parser.add_argument("--filter", default="cifarnet", help="a regular expression on case names")
    parser.add_argument(
        "--compile", default="step/|features/", help="the cases to compile, likewise"
    )
    parser.add_argument("--autotune", default="step/cifarnet", help="to max-autotune on a GPU")
    parser.add_argument("--seconds", type=float, default=0.7, help="per measurement")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, default=Path("speed.png"))
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    on_gpu = arguments.device == "cuda"
    pytorch_peer.configure(arguments.threads, on_gpu and arguments.precision != "fp32")
    cases = [
        case
        for model in (*pytorch_peer.RECIPES, "resnet20", "resnet18", "resnet50", "dinov2-small")
        for case in cases_of(model)
        if re.search(arguments.filter, case) and not (on_gpu and "kmeans" in case)
    ]
    if not cases:
        sys.exit(f"no case matches {arguments.filter}")
    peers = [*FORMS[arguments.device], *([] if on_gpu else ["scikit-learn", "ONNX Runtime"])]
    print(f"| ms | {OURS} | over the fastest peer | {' | '.join(peers)} |")
    print(f"{'|---' * (len(peers) + 3)}|", flush=True)
    results: Times = {}
    for case in cases:
        results[case] = measure(case, arguments)
        print(table_row(case, results[case], peers), flush=True)
    draw(
        results,
        peers,
        f"GPU, {arguments.precision}"
        if on_gpu
        else f"CPU, {arguments.threads} threads, {arguments.precision.replace('tf32', 'fp32')}",
        arguments.chart,
    )


if __name__ == "__main__":
    main()
