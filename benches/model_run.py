"""Runs a model on libtgrt or on ONNX Runtime, by the suffix of the model's file.

    model_run.py MODEL CASES [OUTPUTS]

CASES is a pickled list, with a dict of inputs for each case. With OUTPUTS, this times each case,
and pickles a list of (outputs, nanoseconds) to that file. Otherwise it runs the first case once.
It then prints the library's version and threads, which TGRT_THREADS sets on both sides.
"""

import os
import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

Arrays = dict[str, Any]
Model = Callable[[Arrays], Arrays]

WARM_UP_NS, TURN_NS, MIN_RUNS = 100e6, 300e6, 3


def load(path: str) -> tuple[Model, str]:
    """Loads the model. Each side imports only its own library, as imports count as start-up."""
    threads = int(os.environ["TGRT_THREADS"])
    if path.endswith(".tgrt"):
        import tgrt

        model = tgrt.Bundle(path, tgrt.Device("CPU")).instantiate()
        return lambda inputs: model(**inputs), f"libtgrt {threads}"

    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if path.endswith(".optimised.onnx"):
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    description = f"{onnxruntime.__version__} {session.get_session_options().intra_op_num_threads}"
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True)), description


def repeat(model: Model, inputs: Arrays, runs: int, nanoseconds: float) -> tuple[Arrays, int]:
    """Runs at least so often and so long. Returns the last outputs and the median time."""
    times: list[int] = []
    while len(times) < runs or sum(times) < nanoseconds:
        start = time.perf_counter_ns()
        outputs = model(inputs)
        times.append(time.perf_counter_ns() - start)
    return {name: array.copy() for name, array in outputs.items()}, sorted(times)[len(times) // 2]


def main(path: str, cases_path: str, outputs_path: str = "") -> None:
    model, description = load(path)
    with open(cases_path, "rb") as source:
        cases = pickle.load(source)
    if outputs_path:
        results = []
        for inputs in cases:
            repeat(model, inputs, 1, WARM_UP_NS)
            results.append(repeat(model, inputs, MIN_RUNS, TURN_NS))
        with open(outputs_path, "wb") as target:
            pickle.dump(results, target)
    else:
        model(cases[0])
    print(description, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
