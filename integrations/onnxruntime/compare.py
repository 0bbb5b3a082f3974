"""Loads the custom-op library in onnxruntime, and compares its Softmax with the built-in one.

Usage: compare.py LIBRARY [SHAPE...], where a shape is like 3x37x1000.
"""

import sys

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

DOMAIN = "tgrt.example"


def both_softmaxes() -> bytes:
    """A model that gives its input, of any shape, to both operators."""
    x, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        for name in ["x", "custom", "built_in"]
    )
    nodes = [
        helper.make_node("Softmax", ["x"], ["custom"], domain=DOMAIN),
        helper.make_node("Softmax", ["x"], ["built_in"]),
    ]
    graph = helper.make_graph(nodes, "both", [x], outputs)
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid(DOMAIN, 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def main(library: str, *shapes: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 4
    options.register_custom_ops_library(library)
    session = onnxruntime.InferenceSession(both_softmaxes(), options, ["CPUExecutionProvider"])
    random = np.random.default_rng(0)
    for shape in shapes or ["3x37x1000"]:
        lengths = [int(length) for length in shape.split("x") if length]
        # The values are large enough to overflow a softmax that does not subtract the row's
        # maximum.
        x = random.normal(100, 5, lengths).astype(np.float32)
        custom, built_in = session.run(None, {"x": x})
        np.testing.assert_allclose(custom, built_in, rtol=1e-5, strict=True)
        print(f"{shape}: {custom.size} elements match the built-in Softmax")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
