"""Puts the benchmarks' ONNX models in build/models/onnx: `onnx_files.py [NAME...]`.

MiniLM is downloaded as ONNX. The others are published as weights alone, so their graphs are written
here, in the form that PyTorch's exporter gives them at opset 17.
"""

import itertools
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from measurement import BUILD, run
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

NAMES = ["minilm", "resnet18", "resnet50", "vit"]


class Network:
    """An image classifier's graph. A node's input is another's output, or an array."""

    def __init__(self, folder: Path) -> None:
        self.weights = load_file(folder / "model.safetensors")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def node(self, op: str, *inputs: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [output], output, **attributes))
        return output

    def layer(self, name: str) -> tuple[Any, Any]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def logits(self) -> str:
        raise NotImplementedError

    def save(self, path: Path, softmax: bool = False) -> None:
        logits, output = self.logits(), "output" if softmax else "logits"
        if softmax:
            self.node("Softmax", logits)
        self.nodes[-1].output[0] = output
        graph = helper.make_graph(
            self.nodes,
            type(self).__name__,
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
            [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, [1, 1000])],
            self.constants,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        path.write_bytes(model.SerializeToString())


class ResNet(Network):
    """timm's ResNet of any depth. Each batch normalisation is folded into its convolution."""

    def conv(self, x: str, conv: str, norm: str, stride: int = 1) -> str:
        scale, bias = self.layer(norm)
        scale = scale / np.sqrt(self.weights[f"{norm}.running_var"] + 1e-5)
        bias = bias - scale * self.weights[f"{norm}.running_mean"]
        weight = self.weights[f"{conv}.weight"] * scale[:, None, None, None]
        side = weight.shape[-1]
        window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}
        return self.node("Conv", x, weight, bias, dilations=[1, 1], group=1, **window)

    def block(self, x: str, name: str, stride: int) -> str:
        strides = [1, stride, 1] if f"{name}.conv3.weight" in self.weights else [stride, 1]
        y = self.conv(x, f"{name}.conv1", f"{name}.bn1", strides[0])
        for i, step in enumerate(strides[1:], 2):
            y = self.conv(self.node("Relu", y), f"{name}.conv{i}", f"{name}.bn{i}", step)
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", self.node("Add", y, x))

    def logits(self) -> str:
        x = self.node("Relu", self.conv("image", "conv1", "bn1", 2))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for layer in range(1, 5):
            for i in itertools.count():
                if f"layer{layer}.{i}.conv1.weight" not in self.weights:
                    break
                x = self.block(x, f"layer{layer}.{i}", 2 if layer > 1 and i == 0 else 1)
        x = self.node("Flatten", self.node("GlobalAveragePool", x), axis=1)
        return self.node("Gemm", x, *self.layer("fc"), transB=1)


class ViT(Network):
    """ViT-B/16, as the transformers package defines it."""

    def linear(self, x: str, name: str) -> str:
        weight, bias = self.layer(name)
        return self.node("Add", bias, self.node("MatMul", x, weight.T))

    def norm(self, x: str, name: str) -> str:
        return self.node("LayerNormalization", x, *self.layer(name), axis=-1, epsilon=1e-12)

    def gelu(self, x: str) -> str:
        erf = self.node("Erf", self.node("Div", x, np.float32(2**0.5)))
        x = self.node("Mul", x, self.node("Add", erf, np.float32(1)))
        return self.node("Mul", x, np.float32(0.5))

    def attention(self, x: str, name: str) -> str:
        def heads(part: str, order: list[int]) -> str:
            y = self.node("Reshape", self.linear(x, f"{name}.attention.{part}"), [1, 197, 12, 64])
            return self.node("Transpose", y, perm=order)

        y = self.node("MatMul", heads("query", [0, 2, 1, 3]), heads("key", [0, 2, 3, 1]))
        y = self.node("Softmax", self.node("Div", y, np.float32(8)), axis=-1)
        y = self.node("MatMul", y, heads("value", [0, 2, 1, 3]))
        y = self.node("Reshape", self.node("Transpose", y, perm=[0, 2, 1, 3]), [1, 197, 768])
        return self.linear(y, f"{name}.output.dense")

    def block(self, x: str, name: str) -> str:
        y = self.attention(self.norm(x, f"{name}.layernorm_before"), f"{name}.attention")
        x = self.node("Add", y, x)
        y = self.linear(self.norm(x, f"{name}.layernorm_after"), f"{name}.intermediate.dense")
        return self.node("Add", self.linear(self.gelu(y), f"{name}.output.dense"), x)

    def logits(self) -> str:
        patches = self.layer("vit.embeddings.patch_embeddings.projection")
        x = self.node("Conv", "image", *patches, kernel_shape=[16, 16], strides=[16, 16])
        x = self.node("Transpose", self.node("Reshape", x, [1, 768, -1]), perm=[0, 2, 1])
        x = self.node("Concat", self.weights["vit.embeddings.cls_token"], x, axis=1)
        x = self.node("Add", x, self.weights["vit.embeddings.position_embeddings"])
        for layer in range(12):
            x = self.block(x, f"vit.encoder.layer.{layer}")
        x = self.node("Gather", self.norm(x, "vit.layernorm"), np.int64(0), axis=1)
        return self.node("Gemm", x, *self.layer("classifier"), transB=1)


def fetch(name: str) -> Path:
    """Returns the model's file, and makes the file if it is missing."""
    path, source = BUILD / f"models/onnx/{name}.onnx", BUILD / "models" / name
    if not path.exists():
        run(["scripts/fetch-model.sh", name, source])
        path.parent.mkdir(exist_ok=True)
        if name == "minilm":
            os.link(source / "model.onnx", path)
        else:
            part = path.with_suffix(".part")
            (ViT if name == "vit" else ResNet)(source).save(part)
            part.rename(path)
    return path


if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        print(fetch(name))
