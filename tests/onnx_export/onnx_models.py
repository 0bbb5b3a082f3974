"""Builds small ONNX models, and compares their bundles with ONNX Runtime."""

import platform

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import tgrt
from tgrt.export import export_onnx

PORTABLE = "x86-64" if platform.machine() == "x86_64" else "aarch64"


class Builder:
    """`builder.Relu(x)` adds a node and returns its output's name. Arrays become weights."""

    def __init__(self, opset=17):
        self.opset, self.nodes, self.weights, self.inputs = opset, [], [], []
        self.random = np.random.default_rng(0)

    def input(self, name, *shape, dtype=np.float32):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, code, shape))
        return name

    def weight(self, *shape):
        scale = (np.prod(shape[1:]) if len(shape) > 2 else shape[0]) ** -0.5
        return (self.random.standard_normal(shape) * scale).astype(np.float32)

    def _name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.weights.append(numpy_helper.from_array(array, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"{op}{len(self.nodes)}_{i}" for i in range(outputs)]
            inputs = list(map(self._name_of, inputs))
            self.nodes.append(helper.make_node(op, inputs, names, names[0], **attributes))
            return names[0] if outputs == 1 else names

        return add

    def save(self, path, *outputs, **options):
        outputs = list(map(helper.make_empty_tensor_value_info, outputs))
        graph = helper.make_graph(self.nodes, "test", self.inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path, **options)
        return path


def load(path):
    return tgrt.Bundle(path, tgrt.Device("CPU")).instantiate()


def assert_agrees(model, *feeds, target="native", **dims):
    """Exports the model once, and runs it on each dict of inputs."""
    bundle = model.with_suffix(".tgrt")
    export_onnx(model, bundle, dims=dims, target=target, check=False)
    ours, theirs = load(bundle), onnxruntime.InferenceSession(model)
    for feed in feeds:
        got = ours(**feed)
        names = [output.name for output in theirs.get_outputs()]
        assert list(got) == names
        for name, expected in zip(names, theirs.run(None, feed), strict=True):
            assert (got[name].shape, got[name].dtype) == (expected.shape, expected.dtype), name
            tolerance = 2e-5 * np.abs(expected.astype(float)).max()
            np.testing.assert_allclose(got[name], expected, rtol=0, atol=tolerance, err_msg=name)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)
