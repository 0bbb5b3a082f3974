"""Inputs, outputs and variables of exported functions, against tinygrad's own results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tinygrad import Tensor, TinyJit, Variable, dtypes

import tgrt
from tgrt.tinygrad import ExportError, Function, export, export_bundle


def test_the_short_form_writes_main_and_output(path, random):
    weight = Tensor(random(8, 4))
    export(
        lambda fn, path: (fn @ weight + path).relu(), path, fn=Tensor.empty(2, 8), path=Tensor(0.0)
    )
    bundle = tgrt.Bundle(path, tgrt.Device())
    assert bundle.functions == ("main",)
    x = random(2, 8)
    got = bundle.instantiate()(fn=x, path=np.float32(0.5))
    assert_allclose(got["output"], (Tensor(x) @ weight + 0.5).relu().numpy(), atol=1e-5)


def test_any_tensor_can_be_an_output(exported, random):
    weight = Tensor(random(6)).realize()

    def fn(x, unused):
        y = (x * 2).realize()
        return {
            "input": x,
            "row": x[1],
            "transposed": x.T,
            "once": y,
            "twice": y,
            "part": y[2:],
            "weight": weight,
            "folded": weight + 1,
            "constant": Tensor(3),
            "list": Tensor([1, 2]),
            "range": Tensor.arange(5),
            "truth": x > 0,
            "nothing": x[:0],
        }

    model, x = exported(fn, x=Tensor.empty(4, 6), unused=Tensor.empty(3)), random(4, 6)
    got, expected = model(x=x, unused=random(3)), fn(Tensor(x), None)
    assert list(got) == list(expected)
    for name, tensor in expected.items():
        assert_array_equal(got[name], tensor.numpy(), name, strict=True)


def test_a_tuple_gives_numbered_outputs_that_need_no_arena(exported, random, sizes):
    model, x = exported(lambda x: ((x + 1).realize(), x * 2), x=Tensor.empty(4)), random(4)
    got = model(x=x)
    assert_array_equal([got["output_0"], got["output_1"]], [x + 1, x * 2])
    assert sizes("arena") == []


@pytest.mark.parametrize("device", ["CPU", "CL", "CUDA"])
def test_views_of_an_input_read_each_runs_data_at_any_offset(exported, random, device):
    def fn(x):
        return x[1:65].contiguous().realize() * x[128:192].contiguous().realize()

    model = exported(fn, device, x=Tensor.empty(200))
    for x in (random(200), random(200)):
        assert_array_equal(model(x=x)["output"], x[1:65] * x[128:192])


def test_an_example_gives_only_its_dtype_and_shape(exported, random):
    example = (Tensor(random(6, 4)) + 1).T[::2]
    model, (a, b) = exported(lambda a, b: a - b, a=example, b=example), random(2, 2, 6)
    assert_array_equal(model(a=a, b=b)["output"], a - b)


def test_assigning_to_an_input_leaves_the_callers_buffer_alone(exported, random):
    model, x = exported(lambda x: x.assign(x + 1).realize() * 2, x=Tensor.empty(4)), random(4)
    assert_array_equal(model(x=x)["output"], (x + 1) * 2)
    assert_array_equal(model.buffer("x").numpy(), x)


def test_a_dtype_that_numpy_lacks_is_passed_and_returned_as_an_array(exported):
    model = exported(lambda x: x * 2, x=Tensor.empty(2, dtype=dtypes.bfloat16))
    x = model.device.array(np.uint16([0x3F80, 0xC000])).as_array("bfloat16")
    assert model(x=x)["output"].as_array("uint16").numpy().tolist() == [0x4000, 0xC080]


@pytest.mark.parametrize("device", ["CPU", "CL"])
def test_shapes_and_grids_follow_variables(exported, random, device):
    def fn(x, start):
        return x * 2, x[:, start : start + 2].sum(1), x.sum(0) + start

    rows, start = Variable("rows", 1, 8).bind(3), Variable("s", 0, 4).bind(1)
    model = exported(fn, device, x=Tensor.empty(8, 6)[:rows], start=start)
    for rows, start in [(8, 4), (1, 0), (5, 2)]:
        x = random(8, 6)
        got = model(x=x, rows=rows, start=start).values()
        for result, expected in zip(got, fn(Tensor(x[:rows]), start), strict=True):
            assert_allclose(result[: len(expected)], expected.numpy(), atol=1e-5)
    with pytest.raises(ValueError, match="start"):
        model(x=x, rows=1, start=5)


@pytest.mark.parametrize("calls_before", [0, 1, 3])
def test_a_tinyjit_is_exported_and_goes_on_working(exported, random, calls_before):
    jitted = TinyJit(lambda x: (x * 3).realize())
    for _ in range(calls_before):
        jitted(x=Tensor(random(4)))
    model = exported(jitted, x=Tensor.empty(4))
    for x in random(3, 4):
        assert_array_equal(model(x=x)["output"], x * 3)
        assert_array_equal(jitted(x=Tensor(x)).numpy(), x * 3)


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda x: x * x.sum().item(), r"'main'.*\.item\(\).*freeze"),
        (lambda x: Tensor(x.numpy()), r"\.numpy\(\)"),
        (lambda x: (x, 1), "'output_1' is of type int"),
        (lambda x: x[: Variable("n", 1, 4).bind(2)].sum(), "'n' is not an input"),
        (lambda x: (x.shard(("CPU", "CPU:1"), 0) + 1).to("CPU"), "one device"),
    ],
)
def test_what_cannot_be_exported_is_refused_and_replaces_nothing(path, fn, message):
    path.write_text("before")
    with pytest.raises(ExportError, match=message):
        export(fn, path, x=Tensor.empty(4))
    assert path.read_text() == "before"
    assert (Tensor([1]) + 1).item() == 2


def test_wrong_arguments_say_what_is_wanted(path):
    with pytest.raises(TypeError, match="'n' must be a Tensor or a bound Variable"):
        Function(abs, n=Variable("n", 1, 4))
    with pytest.raises(TypeError, match="'main' must be a Function"):
        export_bundle(path, {"main": abs})


def test_export_takes_the_options_and_inputs_of_the_same_names(path):
    weight = Tensor([2.0, 3.0]).realize()
    export(lambda x: x * weight, path, x=Tensor.empty(2), target="CPU", names={"w": weight})
    assert "w" in [tensor.name for tensor in tgrt.Bundle(path).tensors]
    assert b'"source"' in path.read_bytes()

    export(lambda target: target * weight, path, target=Tensor.empty(2), keep_source=False)
    model = tgrt.Bundle(path, tgrt.Device("CPU")).instantiate()
    assert model(target=[1.0, 2.0])["output"].tolist() == [2, 6]
    assert b'"source"' not in path.read_bytes()
