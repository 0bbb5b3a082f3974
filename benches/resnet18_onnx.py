"""Writes the ResNet-18 example's network for ONNX Runtime, already optimised for this machine.

A bundle is also compiled ahead of time, so neither side's start-up time includes optimisation.
"""

from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import helper, numpy_helper
from safetensors.numpy import load_file


class Network:
    def __init__(self, weights: Path) -> None:
        self.weights = load_file(weights)
        self.nodes: list[Any] = []

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def conv(self, x: str, conv: str, norm: str, stride: int = 1) -> str:
        pad = self.weights[f"{conv}.weight"].shape[-1] // 2
        x = self.node("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = ["weight", "bias", "running_mean", "running_var"]
        return self.node("BatchNormalization", x, *(f"{norm}.{part}" for part in parts))

    def block(self, x: str, name: str) -> str:
        stride = 2 if f"{name}.downsample.0.weight" in self.weights else 1
        y = self.node("Relu", self.conv(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self.conv(y, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", self.node("Add", y, x))

    def model(self) -> Any:
        x = self.node("Relu", self.conv("image", "conv1", "bn1", 2))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for layer in range(1, 5):
            x = self.block(self.block(x, f"layer{layer}.0"), f"layer{layer}.1")
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        x = self.node("Softmax", self.node("Gemm", x, "fc.weight", "fc.bias", transB=1))
        used = sorted({name for node in self.nodes for name in node.input} & self.weights.keys())
        graph = helper.make_graph(
            self.nodes,
            "resnet18",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
            [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [1, 1000])],
            [numpy_helper.from_array(self.weights[name], name) for name in used],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write(weights: Path, path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path)
    # Silences the warning that the optimised file suits only this machine.
    options.log_severity_level = 3
    onnxruntime.InferenceSession(Network(weights).model().SerializeToString(), options)
