"""Exports GPT-2 as a bundle, beside its tokenizer's files. See docs/guides/examples.md."""

import argparse
import shutil
from pathlib import Path

from gpt2 import CHUNK, GPT2
from tinygrad import Tensor, Variable
from tinygrad.nn.state import get_state_dict

from tgrt.tinygrad import Function, export_bundle

TOKENIZER = ["vocab.json", "merges.txt"]


def export_model(model: GPT2, path: Path) -> None:
    # Both functions write the KV cache, which makes it state that they share.
    prefill = Function(
        model.prefill,
        tokens=Tensor([0] * CHUNK),
        start=Variable("start", 0, model.context - CHUNK).bind(0),
        last=Variable("last", 0, CHUNK - 1).bind(0),
    )
    decode = Function(
        model.decode,
        token=Tensor([0]),
        position=Variable("position", 0, model.context - 1).bind(0),
    )
    export_bundle(path, {"prefill": prefill, "decode": decode}, names=get_state_dict(model))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="a folder with GPT-2's files")
    parser.add_argument("folder", type=Path, help="where to write model.tgrt and the tokenizer")
    args = parser.parse_args()
    for name in ["config.json", "model.safetensors", *TOKENIZER]:
        if not (args.weights / name).is_file():
            parser.error(f"{args.weights} has no {name}; scripts/fetch-model.sh gets it")

    args.folder.mkdir(parents=True, exist_ok=True)
    if not args.folder.samefile(args.weights):
        for name in TOKENIZER:
            shutil.copyfile(args.weights / name, args.folder / name)
    export_model(GPT2(args.weights), args.folder / "model.tgrt")


if __name__ == "__main__":
    main()
