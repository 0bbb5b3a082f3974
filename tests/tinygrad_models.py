"""Runs the bundle examples' models on stock tinygrad's CPU device, under its JIT.

    tinygrad_models.py resnet18 IMAGES.npy    the probabilities for each preprocessed image
    tinygrad_models.py gpt2 COUNT ID...       the next COUNT tokens, each with its logit

Each result is a line of JSON.
"""

import importlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

os.environ["DEV"] = "CPU"
os.environ.setdefault("CC", shutil.which("clang-19") or "clang")

import numpy as np
from tinygrad import Tensor, TinyJit, Variable

ROOT = Path(__file__).resolve().parent.parent
Result = dict[str, Any]


def example(name: str) -> ModuleType:
    sys.path.insert(0, str(ROOT / "examples_c" / "bundles" / name))
    return importlib.import_module(name)


def resnet18(path: str) -> Iterator[Result]:
    model = TinyJit(example("resnet18").ResNet18(ROOT / "build/models/resnet18").__call__)
    for image in np.load(path):
        output = model(Tensor(image[None]).realize()).numpy()
        yield {"output": output[0].tolist()}


def gpt2(count: str, *prompt: str) -> Iterator[Result]:
    module = example("gpt2")
    model, chunk = module.GPT2(ROOT / "build/models/gpt2"), module.CHUNK
    prefill, decode = TinyJit(model.prefill), TinyJit(model.decode)

    for at in range(0, len(prompt), chunk):
        ids = [int(word) for word in prompt[at : at + chunk]]
        outputs = prefill(
            Tensor(ids + [0] * (chunk - len(ids))).realize(),
            Variable("start", 0, model.context - chunk).bind(at),
            Variable("last", 0, chunk - 1).bind(len(ids) - 1),
        )
    for position in range(len(prompt), len(prompt) + int(count)):
        token = outputs["next"].item()
        yield {"next": token, "logit": outputs["logits"].data()[token]}
        if position + 1 < len(prompt) + int(count):
            where = Variable("position", 0, model.context - 1).bind(position)
            outputs = decode(Tensor([token]).realize(), where)


if __name__ == "__main__":
    results = resnet18(*sys.argv[2:]) if sys.argv[1] == "resnet18" else gpt2(*sys.argv[2:])
    for result in results:
        print(json.dumps(result), flush=True)
