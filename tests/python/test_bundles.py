"""Bundles from Python, on the counter model that the stored fixture holds."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tgrt

FIXTURES = Path(__file__).parent.parent / "fixtures"
RAMP = np.int32([1, 2, 3, 4])


@pytest.fixture
def path(dev, tmp_path):
    source = (FIXTURES / "counter.c").read_bytes()
    code = bytes(tgrt.compile_binaries([source], dev)[0])
    blobs = [dev.wrap(data) for data in (code, code, source, RAMP, RAMP)]
    manifest = json.loads((FIXTURES / "counter.json").read_text())
    tgrt.Bundle.write(tmp_path / "counter.tgrt", manifest, blobs)
    return tmp_path / "counter.tgrt"


@pytest.fixture
def model(dev, path):
    return tgrt.Bundle(path, dev).instantiate()


def test_a_bundle_describes_itself_with_no_device(path):
    bundle = tgrt.Bundle(path)
    assert bundle.functions == ("step", "peek")
    assert bundle.tensors[2] == ("n", "variable", "step", "int64", (), 8, (1, 4), ())
    assert bundle.tensors[3] == ("weight", "weight", None, "int32", (2, 2), 16, None, (2, 2))
    with pytest.raises(tgrt.Error, match="device"):
        bundle.instantiate()


def test_a_call_takes_arrays_and_integers_and_returns_copies(model):
    first = model("step", x=RAMP[::-1], n=np.int8(4))["y"]
    second = model("step", x=[1, 1, 1, 1], n=4)["y"]
    assert (first.tolist(), second.tolist()) == ([*(80 * RAMP - 1)], [*(96 * RAMP - 1)])


def test_instances_have_their_own_state_until_a_reset(dev, path):
    bundle = tgrt.Bundle(path, dev, trust_weights=True)
    one, other = bundle.instantiate(), bundle.instantiate()
    one("step", x=RAMP, n=2)
    assert one.buffer("total").numpy().tolist() == [2, 4, 3, 4]
    assert other("peek")["y"].tolist() == [1, 2, 3, 4]
    one.reset()
    assert one("peek")["y"].tolist() == [1, 2, 3, 4]


def test_a_run_uses_the_buffers_that_are_bound(dev, model):
    y, queue = dev.zeros(4, "int32"), dev.create_queue()
    model.buffer("x", "step").write(RAMP)
    model.bind("y", y, "step")
    model.bind("n", 4, "step")
    model.run("step", queue=queue)
    queue.sync()
    assert y.numpy().tolist() == [*(32 * RAMP * RAMP - 1)]


@pytest.mark.parametrize(
    ("function", "inputs", "error", "message"),
    [
        ("step", {"x": np.float32(RAMP), "n": 1}, TypeError, r"'x' takes int32\[4\].*float32"),
        ("step", {"x": RAMP.reshape(2, 2), "n": 1}, ValueError, r"int32\[4\], not int32\[2, 2\]"),
        ("step", {"x": RAMP, "n": 1.0}, TypeError, "'n' takes an integer, not float"),
        ("step", {"x": RAMP, "n": 5}, ValueError, "5"),
        ("step", {"x": RAMP, "n": 2**64 + 1}, OverflowError, "64-bit"),
        ("step", {"x": RAMP}, TypeError, r"takes \['x', 'n'\]"),
        ("stop", {}, tgrt.NotFoundError, "'step', 'peek'"),
        (None, {}, TypeError, "'step', 'peek'"),
    ],
)
def test_a_wrong_call_says_what_was_expected(model, function, inputs, error, message):
    with pytest.raises(error, match=message):
        model(function, **inputs)
    assert model("peek")["y"].tolist() == [1, 2, 3, 4]


def test_threads_that_call_one_instance_get_their_own_answers(dev, tmp_path):
    code = bytes(tgrt.compile_binaries(["void k(int *y, const int *x) { *y = -*x; }"], dev)[0])
    ports = [("y", "output"), ("x", "input")]
    launch = {
        "module": 0,
        "entry": "k",
        "groups": [1],
        "args": [{"tensor": [i, 0]} for i in (0, 1)],
    }
    manifest = {
        "modules": [{"binaries": [0]}],
        "tensors": [{"name": n, "role": r, "function": 0, "dtype": "I32"} for n, r in ports],
        "functions": [{"name": "negate", "commands": [{"launch": launch}]}],
    }
    tgrt.Bundle.write(tmp_path / "negate.tgrt", manifest, [dev.wrap(code)])
    model = tgrt.Bundle(tmp_path / "negate.tgrt", dev).instantiate()
    with ThreadPoolExecutor(4) as threads:
        answers = threads.map(lambda x: int(model(x=np.array(x, np.int32))["y"]), range(1000))
    assert list(answers) == [-x for x in range(1000)]


def test_a_call_fills_the_bound_output_and_leaves_its_inputs_bound(dev, model):
    y = dev.zeros(4, "int32")
    model.bind("y", y, "step")
    assert model("step", x=RAMP, n=4)["y"].tolist() == y.numpy().tolist() == [*(32 * RAMP**2 - 1)]
    model.run("step")
    assert y.numpy().tolist() == [*(48 * RAMP**2 - 1)]


@pytest.mark.parametrize("map_weights", [False, True])
@pytest.mark.linux
def test_weights_are_mapped_only_on_request(dev, path, map_weights):
    with tgrt.Bundle(path, dev, map_weights=map_weights):
        assert (str(path) in Path("/proc/self/maps").read_text()) == map_weights
