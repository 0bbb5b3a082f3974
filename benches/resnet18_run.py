"""Runs ResNet-18 on libtgrt or on ONNX Runtime, by the suffix of the model's file.

    resnet18_run.py MODEL THREADS IMAGES.npy

For each image it prints a line of JSON, with the probabilities and the nanoseconds that they took.
With `describe` after that, it prints only ONNX Runtime's version and threads.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def load(path: str, threads: int) -> tuple[Callable[[Any], Any], str]:
    """Loads the model. Each side imports only its own library, as imports count as start-up."""
    if path.endswith(".tgrt"):
        import tgrt

        model = tgrt.Bundle(path, tgrt.Device("CPU")).instantiate()
        return lambda image: model(image=image)["output"], ""

    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # resnet18_onnx.py has already applied the optimisations.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    description = f"{onnxruntime.__version__} {session.get_session_options().intra_op_num_threads}"
    return lambda image: session.run(None, {"image": image})[0], description


def main(path: str, threads: str, images: str, describe: str = "") -> None:
    classify, description = load(path, int(threads))
    for image in np.load(images, mmap_mode="r"):
        batch = np.array(image[None])
        start = time.perf_counter_ns()
        output = classify(batch)
        elapsed = time.perf_counter_ns() - start
        if not describe:
            print(json.dumps({"ns": elapsed, "output": output[0].tolist()}), flush=True)
    if describe:
        print(description)


if __name__ == "__main__":
    main(*sys.argv[1:])
