"""Bundles with dynamic axes, on the model that the fixture v1-lengths.tgrt holds."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tgrt

FIXTURES = Path(__file__).parent.parent / "fixtures"
BATCH, LENGTH, TWICE = {"variable": 3}, {"variable": 4}, {"expression": 0}


@pytest.fixture
def model(dev):
    with tgrt.Bundle(FIXTURES / "v1-lengths.tgrt", dev) as bundle:
        return bundle.instantiate()


@pytest.fixture
def edited(dev, tmp_path):
    """Writes the fixture with changes to the named tensors, and returns its path."""

    def write(added=(), commands=(), **changes):
        manifest = json.loads((FIXTURES / "lengths.json").read_text())
        manifest["modules"] = [{"source": 0, "options": {"language": "c"}}]
        for tensor in manifest["tensors"]:
            tensor.update(changes.get(tensor["name"], {}))
        manifest["tensors"] += added
        manifest["functions"][0]["commands"] += commands
        source = dev.wrap((FIXTURES / "lengths.c").read_bytes())
        tgrt.Bundle.write(tmp_path / "edited.tgrt", manifest, [source])
        return tmp_path / "edited.tgrt"

    return write


def inputs(batch, length):
    x = np.arange(batch * length, dtype=np.int32).reshape(batch, length)
    return {"x": x, "bias": 100 * np.arange(batch, dtype=np.int32).reshape(batch, 1)}


def expected(x, bias):
    return np.repeat(x + bias, 2, axis=1)


def bind(model, **values):
    for name, value in values.items():
        model.bind(name, value)


def test_tensors_name_their_axes():
    x, bias, y, batch, _ = tgrt.Bundle(FIXTURES / "v1-lengths.tgrt").tensors
    assert (x.axes, x.shape, x.nbytes) == (("batch", "length"), (4, 8), 128)
    assert (bias.axes, y.axes, batch.axes) == (("batch", 1), ("batch", None), ())


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (4, 8), (0, 5)], ids=str)
def test_a_call_infers_its_variables_and_returns_the_actual_shape(dev, model, shape):
    given = inputs(*shape)
    others = {"x": np.asfortranarray(given["x"]), "bias": dev.array(given["bias"])}
    for arguments in (given, others, given | {"length": shape[1]}):
        np.testing.assert_array_equal(model(**arguments)["y"], expected(**given), strict=True)


def test_threads_may_call_with_different_shapes(model):
    def is_right(step):
        given = inputs(step % 5, 1 + step % 8)
        return np.array_equal(model(**given)["y"], expected(**given))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(is_right, range(400)))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        (inputs(2, 9), ValueError, "axis 1 of input 'x' has length 9, .* of 'length', 1 to 8"),
        (inputs(2, 0), ValueError, "axis 1 of input 'x' has length 0, .* of 'length', 1 to 8"),
        ({"batch": 3}, ValueError, "axis 0 of input 'x' has length 2, but 'batch' is 3"),
        ({"x": inputs(3, 3)["x"]}, ValueError, "'bias' has length 2, .* 3, from axis 0 of 'x'"),
        ({"x": np.int32([1])}, ValueError, r"'x' takes int32\[batch, length\], not int32\[1\]"),
        ({"bias": inputs(2, 2)["x"]}, ValueError, r"int32\[batch, 1\], not int32\[2, 2\]"),
        ({"x": np.zeros((2, 3))}, TypeError, r"'x' takes int32\[batch, length\].*float64"),
        ({"z": 1}, TypeError, r"takes \['x', 'bias'\] and optionally \['batch', 'length'\]"),
    ],
)
def test_a_wrong_call_names_the_input_and_the_axis(model, changes, error, message):
    with pytest.raises(error, match=message):
        model(**inputs(2, 3) | changes)


def test_a_computed_axis_of_an_input_is_checked(dev, edited):
    path = edited(bias={"shape": [4, 16], "lengths": [BATCH, TWICE]})
    model = tgrt.Bundle(path, dev).instantiate()
    assert model(x=inputs(2, 3)["x"], bias=inputs(2, 6)["x"])["y"].shape == (2, 6)
    with pytest.raises(ValueError, match="input 'bias' has length 7, but the variables give 6"):
        model(x=inputs(2, 3)["x"], bias=inputs(2, 7)["x"])


def test_a_shape_uses_given_variables_and_then_bound_ones(model):
    assert model.shape("bias", batch=2) == (2, 1)
    with pytest.raises(ValueError, match='axis 1 of "y": the variable "length" has no value'):
        model.shape("y", batch=2)
    bind(model, batch=1, length=3)
    assert (model.shape("y"), model.shape("y", "repeat", batch=4)) == ((1, 6), (4, 6))
    with pytest.raises(ValueError, match="outside its range, 1 to 8"):
        model.shape("y", length=9)
    with pytest.raises(TypeError, match="'x' is not a variable"):
        model.shape("y", x=1)


def test_a_run_needs_only_the_actual_size_and_refuses_less(dev, model):
    given, y = inputs(2, 3), dev.zeros((2, 6), "int32")
    bind(model, y=y, batch=2, length=4, x=dev.zeros(8, "int32"), bias=dev.array(given["bias"]))
    with pytest.raises(ValueError, match=r'"y" is I32 \[2, 8\] .* 64 bytes, but its buffer has 48'):
        model.run()
    assert not y.numpy().any()
    bind(model, x=dev.array(given["x"]), length=3)
    model.run()
    assert np.array_equal(y.numpy(), expected(**given)) and model.buffer("y").shape == (12,)


def test_the_instances_own_buffers_are_flat_and_largest_and_a_call_leaves_them(model):
    assert model.buffer("y").shape == (64,)
    model(**inputs(2, 3))
    assert not model.buffer("y").numpy().any()
    with pytest.raises(ValueError, match="nothing is bound"):
        model.run()


@pytest.mark.parametrize(("length", "result"), [(9, 18), (-1, -2)])
def test_a_length_outside_the_shape_is_refused(dev, edited, length, result):
    path = edited(length={"range": [-1, 9]}, x={"lengths": [BATCH, 8]})
    model = tgrt.Bundle(path, dev).instantiate()
    with pytest.raises(ValueError, match=f'axis 1 of "y" the length {result}, .* 0 to 16'):
        model(**inputs(1, 8), length=length)
    bind(model, x=model.buffer("x"), bias=model.buffer("bias"), batch=1, length=length)
    with pytest.raises(ValueError, match=f'axis 1 of "y" the length {result}, .* 0 to 16'):
        model.run()


def test_an_input_that_overlaps_an_output_is_copied_at_its_actual_size(dev, model):
    given, both = inputs(2, 3), dev.zeros(12, "int32")
    both.write(given["x"].ravel(), 0)
    bind(model, x=both, y=both, bias=dev.array(given["bias"]), batch=2, length=3)
    model.run()
    assert np.array_equal(both.numpy().reshape(2, 6), expected(**given))


def test_outputs_overlap_only_at_their_actual_sizes(dev, edited):
    z = dict(name="z", role="output", function=0, dtype="I32", shape=[8], lengths=[LENGTH])
    model, both = tgrt.Bundle(edited([z]), dev).instantiate(), dev.alloc(512)
    bind(model, x=model.buffer("x"), bias=model.buffer("bias"), y=both, z=both.view(24))
    bind(model, batch=1, length=3)
    model.run()
    model.bind("length", 4)
    with pytest.raises(ValueError, match="overlap"):
        model.run()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": {"lengths": [BATCH]}}, "one for each axis"),
        ({"batch": {"lengths": []}}, "only inputs and outputs"),
        ({"x": {"lengths": [BATCH, 9]}}, "axis 1 has the length 9, outside its range, 0 to 8"),
        ({"x": {"lengths": [BATCH, -1]}}, "axis 1 has the length -1"),
        ({"x": {"lengths": [BATCH, {"variable": 1}]}}, "tensor 1 is no variable"),
        ({"x": {"lengths": [BATCH, {"variable": 5}]}}, "there is no tensor 5"),
        ({"x": {"lengths": [BATCH, {"expression": 2}]}}, "expression 2"),
        ({"commands": [{"copy": {"to": [2, 0], "from": [0, 0], "size": 4}}]}, "a copy has one"),
    ],
)
def test_a_manifest_with_wrong_lengths_is_refused(edited, changes, message):
    with pytest.raises(ValueError, match=message):
        edited(**changes)


@pytest.mark.linux
def test_memory_for_the_largest_lengths_is_neither_touched_nor_allocated_by_a_call(edited, script):
    most = 1 << 23
    path = edited(
        [{"role": "arena", "dtype": "U8", "shape": [1 << 29]}],
        x={"shape": [4, most]},
        y={"shape": [4, 2 * most]},
        length={"range": [1, most]},
    )
    body = f"""
        import numpy as np
        def megabytes():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20
        bundle = tgrt.Bundle({str(path)!r}, dev)
        before = megabytes()
        model, used = bundle.instantiate(), dev.pool.peak_bytes
        model(x=np.ones((2, 3), np.int32), bias=np.ones((2, 1), np.int32))
        print(megabytes() - before, dev.pool.peak_bytes - used)
    """
    resident_megabytes, allocated_bytes = map(int, script(body).split())
    assert resident_megabytes < 32 and allocated_bytes < 1 << 20
