"""Writes a run as an ONNX model. docs/onnx.md describes it.

The model takes N x height x width x channels pixels, from `pixels_of`. A classifier gives each
class's probability and then `novelty` and `unknown`. A defect run gives `novelty`, `defective` and
`distances`. Its metadata has the classes, and the arguments for `pixels_of`.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # also when this file is imported from elsewhere

from onnx_export.answers import model_of  # noqa: E402
from onnx_export.pixels import pixels_of  # noqa: E402
from onnx_export.runs import CannotExport, Run, read_run  # noqa: E402

__all__ = ["pixels_of"]


def write(contents: bytes, path: Path) -> None:
    """A full disk leaves an earlier model whole."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(contents)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remarks_on(run: Run) -> list[str]:
    remarks = []
    if run.precision in ("int8", "bf16"):
        remarks.append(
            f"the run computes in {run.precision} and the model in float32, so it gives the "
            "answers of `parsimony-inspect predict --precision fp32`"
        )
    if run.classes and not run.fitted:
        remarks.append(
            "the run has no class centres, so the model gives no novelty; "
            "`parsimony-inspect calibrate` adds them"
        )
    return remarks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the run's folder")
    parser.add_argument("model", type=Path, help="the .onnx file to write")
    parser.add_argument(
        "--best", action="store_true", help="the checkpoint that did best on validation images"
    )
    parser.add_argument(
        "--rate",
        type=float,
        help="the share of familiar images that may be called unknown or defective; by default "
        "0.05, or a defect run's own",
    )
    given = parser.parse_args()
    if given.rate is not None and not 0 <= given.rate < 1:
        parser.error("--rate is a share from 0 to below 1, such as 0.05 for 5%")
    if given.model.exists() and given.model.suffix.lower() != ".onnx":
        parser.error(f"{given.model} is not an .onnx file, and would be replaced")
    try:
        run = read_run(given.run, given.best)
        write(model_of(run, given.rate).SerializeToString(), given.model)
    except (CannotExport, OSError) as error:
        sys.exit(f"to_onnx.py: {error}")
    for remark in remarks_on(run):
        print(f"note: {remark}", file=sys.stderr)
    print(f"{given.model} takes pixels_of(path, **{run.reading})")


if __name__ == "__main__":
    main()
