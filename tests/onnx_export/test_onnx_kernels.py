"""Bundles give ONNX Runtime's results, at every size in their ranges."""

import json

import numpy as np
import pytest
from onnx_models import PORTABLE, Builder, assert_agrees, load, normal

import tgrt
from tgrt.export import _writer, export_onnx


@pytest.fixture(params=["native", PORTABLE, "16 lanes"])
def target(request, monkeypatch):
    """With 16 lanes, any CPU runs the tiling of AVX-512."""
    if request.param != "16 lanes":
        return request.param
    monkeypatch.setattr(_writer, "_FLAGS", [*_writer._FLAGS, "-DLANES=16"])
    return "native"


def transformer(b):
    """One layer as PyTorch exports it before opset 17, with shapes computed in the graph."""
    ids, mask = (b.input(name, "batch", "tokens", dtype=np.int64) for name in ["ids", "mask"])
    batch, tokens = (b.Unsqueeze(b.Gather(b.Shape(ids), axis), [0]) for axis in range(2))
    x = b.Add(b.Gather(b.weight(50, 40), ids), b.Slice(b.weight(200, 40), [0], tokens))

    def heads(order):
        split = b.Reshape(linear(x, 40, 40), b.Concat(batch, tokens, [2], [-1], axis=0))
        return b.Transpose(split, perm=order)

    def linear(x, inputs, outputs):
        return b.Add(b.MatMul(x, b.weight(inputs, outputs)), b.weight(outputs))

    def norm(x):
        centred = b.Sub(x, b.ReduceMean(x, axes=[-1]))
        spread = b.Sqrt(b.Add(b.ReduceMean(b.Pow(centred, 2.0), axes=[-1]), 1e-5))
        return b.Add(b.Mul(b.Div(centred, spread), b.weight(40)), b.weight(40))

    hidden = b.Mul(b.Sub(1.0, b.Cast(b.Unsqueeze(mask, [1, 2]), to=1)), -1e4)
    scores = b.Add(b.Div(b.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), 4.5), hidden)
    mixed = b.Transpose(b.MatMul(b.Softmax(scores), heads([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = norm(b.Add(linear(b.Reshape(mixed, [0, 0, 40]), 40, 40), x))
    y = linear(x, 40, 150)
    y = b.Mul(b.Mul(y, b.Add(b.Erf(b.Div(y, 2**0.5)), 1.0)), 0.5)
    x = b.Add(linear(y, 150, 40), x)
    return x, b.Tanh(b.Gather(x, 0, axis=1)), b.ReduceMean(x, axes=[1], keepdims=0)


def tokens(batch, length):
    random = np.random.default_rng(length)
    mask = np.arange(length) <= random.integers(0, length, (batch, 1))
    return {"ids": random.integers(0, 50, (batch, length)), "mask": mask.astype(np.int64)}


def test_a_transformer_agrees_at_many_lengths(tmp_path, target):
    b = Builder()
    model = b.save(tmp_path / "m.onnx", *transformer(b))
    sizes = [(1, n) for n in [*range(1, 16), 97, 200]] + [(3, 33), (4, 200)]
    feeds = [tokens(*size) for size in sizes]
    assert_agrees(model, *feeds, target=target, batch=(1, 4), tokens=(1, 200))


def convolutions(b, x):
    x = b.Relu(b.Conv(x, b.weight(32, 3, 5, 5), b.weight(32), pads=[2, 1, 2, 3]))
    winograd = b.Conv(x, b.weight(40, 32, 3, 3), b.weight(40), pads=[1] * 4)
    statistics = [b.weight(32), b.weight(32), b.weight(32), np.abs(b.weight(32)) + 0.5]
    residual = b.BatchNormalization(b.Conv(x, b.weight(32, 32, 1, 1)), *statistics)
    return [
        b.Relu(b.Add(residual, x)),
        b.Conv(winograd, b.weight(40, 1, 3, 3), group=40, strides=[2, 1], auto_pad="SAME_UPPER"),
        b.Conv(x, b.weight(12, 8, 3, 2), group=4, dilations=[2, 1], pads=[2, 0, 1, 1]),
        b.Conv(x, b.weight(70, 32, 2, 3), strides=[2, 2]),
        b.Conv(x, b.weight(160, 4, 3, 3), group=8),
        b.ConvTranspose(
            x,
            b.weight(32, 3, 4, 3),
            b.weight(6),
            group=2,
            strides=[2, 3],
            pads=[1, 0, 1, 2],
            output_padding=[1, 0],
        ),
        b.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1),
        b.AveragePool(winograd, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 1, 0]),
        b.Flatten(b.GlobalAveragePool(b.Concat(x, winograd, axis=1))),
    ]


def test_convolutions_agree_at_many_image_sizes(tmp_path, target):
    b = Builder()
    model = b.save(tmp_path / "m.onnx", *convolutions(b, b.input("x", "n", 3, "h", "w")))
    feeds = [{"x": normal(n, 3, h, w)} for n, h, w in [(1, 4, 4), (2, 13, 22), (3, 40, 37)]]
    assert_agrees(model, *feeds, target=target, n=(1, 3), h=(4, 40), w=(4, 40))


def test_convolutions_in_one_dimension_agree(tmp_path):
    b = Builder()
    x = b.Conv(
        b.input("x", 2, 20, "time"), b.weight(24, 20, 3), b.weight(24), strides=[2], pads=[1, 1]
    )
    x = b.Conv(b.LeakyRelu(x), b.weight(24, 1, 5), group=24, dilations=[2], pads=[4, 4])
    model = b.save(
        tmp_path / "m.onnx", b.ConvTranspose(x, b.weight(24, 5, 8), strides=[4], pads=[2, 2])
    )
    assert_agrees(model, *({"x": normal(2, 20, n)} for n in [1, 2, 301]), time=(1, 400))


def test_a_value_that_is_an_output_and_feeds_others_is_stored_for_both(tmp_path):
    b = Builder()
    x = b.input("x", 5, 7)
    y = b.MatMul(x, b.weight(7, 5))
    outputs = [
        y,
        b.Relu(y),
        b.Add(y, b.Transpose(y)),
        b.Identity(y),
        b.Identity(x),
        b.Shape(y),
        b.Flatten(y, axis=0),
    ]
    assert_agrees(b.save(tmp_path / "m.onnx", *outputs), {"x": normal(5, 7)})


def test_an_axis_may_be_empty_or_the_sum_of_others(tmp_path):
    b = Builder()
    both = b.Concat(b.input("old", "past", 3), b.input("new", "n", 3), axis=0)
    masked = b.Mul(b.Mul(both, b.input("mask", "past + n", 1)), b.input("gain", "all", 1))
    feeds = [
        {
            "old": normal(past, 3),
            "new": normal(n, 3),
            "mask": normal(past + n, 1),
            "gain": normal(past + n, 1),
        }
        for past, n in [(0, 2), (5, 1)]
    ]
    assert_agrees(b.save(tmp_path / "m.onnx", masked), *feeds, past=(0, 9), n=(1, 4), all="n+past")


@pytest.mark.parametrize("opset", [10, 13])
def test_resizing_rounds_as_onnx_runtime_does(tmp_path, opset):
    b, outputs = Builder(opset), []
    x, modes = (
        b.input("x", 1, 1, 10, 14),
        {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
    )
    for scales in [[1, 1, 0.7, 0.75], [1, 1, 1.3, 18 / 14]]:
        outputs.append(b.Resize(x, scales) if opset == 10 else b.Resize(x, "", scales, **modes))
    assert_agrees(b.save(tmp_path / "m.onnx", *outputs), {"x": normal(1, 1, 10, 14)})


def test_constants_and_lengths_are_folded_by_their_opsets_rules(tmp_path):
    b = Builder(11)
    x = b.input("x", "n", 4)
    rows = b.Slice(b.Cast(b.Shape(x), to=6), [0], [1])
    shape = b.Concat(b.Mul(rows, np.int32([2])), np.int32([2]), axis=0)
    outputs = [
        b.Softmax(b.weight(2, 3, 4), axis=1),
        b.Unsqueeze(b.weight(2, 3), axes=[2, 0]),
        b.Slice(b.weight(5), [-9], [-99], [0], [-1]),
        b.Reshape(x, b.Cast(shape, to=7)),
        shape,
        b.Exp(b.Add(b.Mul(x, 0.0), 88.5)),
    ]
    assert_agrees(b.save(tmp_path / "m.onnx", *outputs), {"x": normal(3, 4)}, n=(1, 5))


def test_an_index_out_of_range_reads_the_nearest_row(tmp_path):
    b = Builder()
    model = b.save(tmp_path / "m.onnx", b.Gather([1.0, 2.0, 3.0], b.input("i", 4, dtype=np.int64)))
    export_onnx(model, tmp_path / "m.tgrt", target="native", check=False)
    (got,) = load(tmp_path / "m.tgrt")(i=np.array([-1, 3, 2**62, -(2**62)])).values()
    assert got.tolist() == [3, 3, 3, 1]


def test_a_layer_is_one_kernel_for_each_product_softmax_and_norm(tmp_path, monkeypatch):
    b, manifests = Builder(), []
    model = b.save(tmp_path / "m.onnx", transformer(b)[0])
    monkeypatch.setattr(tgrt.Bundle, "write", lambda _, manifest, __: manifests.append(manifest))
    export_onnx(
        model, tmp_path / "m.tgrt", dims={"batch": 2, "tokens": 9}, target="native", check=False
    )
    # Besides those ten: the embeddings, the mask, and putting the heads side by side.
    assert len(manifests[0]["functions"][0]["commands"]) == 13, json.dumps(manifests[0])
