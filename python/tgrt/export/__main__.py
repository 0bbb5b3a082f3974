"""The command `python -m tgrt.export`."""

import argparse
import re
import sys
from pathlib import Path

from .._errors import Error
from . import ExportError, export_onnx

# A larger difference than this, as a fraction of an output's range, is not rounding.
_TOLERANCE = 1e-3


def _dim(text: str) -> tuple[str, tuple[int, int] | str]:
    name, _, value = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=LOW..HIGH")
    match = re.fullmatch(r"(\d+)(?:\.\.(\d+))?", value)
    return name, (int(match[1]), int(match[2] or match[1])) if match else value


def _main() -> None:
    parser = argparse.ArgumentParser(
        "python -m tgrt.export", description="Makes a bundle for the CPU from an ONNX model."
    )
    add = parser.add_argument
    add("model", type=Path, help="the ONNX file")
    add("-o", "--output", type=Path, help="the bundle; by default the model's name with .tgrt")
    add(
        "--dim",
        type=_dim,
        action="append",
        default=[],
        metavar="NAME=LOW..HIGH",
        help="a dynamic axis's range, its one length, or the axis that it equals",
    )
    add("--target", action="append", help="a CPU target; repeat it for several, best first")
    add("--no-check", action="store_true", help="do not compare the bundle with ONNX Runtime")
    options = parser.parse_args()
    try:
        difference = export_onnx(
            options.model,
            options.output or options.model.with_suffix(".tgrt"),
            dims=dict(options.dim),
            target=options.target,
            check=not options.no_check,
            progress=lambda message: print(message, file=sys.stderr),
        )
    except (ExportError, Error, OSError) as error:
        sys.exit(f"tgrt.export: {error}")
    if difference is not None:
        print(f"Largest difference from ONNX Runtime: {difference:.1e} of an output's range")
        if difference > _TOLERANCE:
            sys.exit("tgrt.export: the bundle was written, but its results differ too much")


if __name__ == "__main__":
    _main()
