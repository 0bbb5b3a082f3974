"""Exports ResNet-18 as a bundle. See docs/guides/examples.md."""

import argparse
from pathlib import Path

from resnet18 import INPUT_SHAPE, ResNet18
from tinygrad import Tensor

from tgrt.tinygrad import export


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="a folder with timm's model.safetensors")
    parser.add_argument("bundle", type=Path, help="the file to write")
    args = parser.parse_args()
    if not (args.weights / "model.safetensors").is_file():
        parser.error(f"{args.weights} has no model.safetensors; scripts/fetch-model.sh gets it")

    args.bundle.parent.mkdir(parents=True, exist_ok=True)
    export(ResNet18(args.weights), args.bundle, image=Tensor.zeros(INPUT_SHAPE))


if __name__ == "__main__":
    main()
