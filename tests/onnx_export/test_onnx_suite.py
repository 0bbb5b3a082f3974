"""ONNX's own tests of each operator, which come with the onnx package.

A case must be refused with an ExportError, or give the right result. `make test` runs a seeded
sample, and ONNX_FULL=1 runs them all.
"""

import functools
import os
import random
import re
import warnings
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_models import load

from tgrt.export import ExportError, export_onnx
from tgrt.export._call import OPERATORS

FULL = bool(os.environ.get("ONNX_FULL"))
SAMPLE = random.Random(0).sample(sorted(OPERATORS), 16)


@functools.cache
def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def cases_of(operator):
    for case in all_cases():
        graph = case.model.graph
        is_plain = all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output])
        if [node.op_type for node in graph.node] == [operator] and is_plain:
            yield case


def named(ports, values):
    arrays = (numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values)
    return {port.name: np.asarray(array) for port, array in zip(ports, arrays, strict=True)}


def export(model, inputs, folder):
    """The cases pass even axes and weights as inputs. Those that must be known become constants."""
    while True:
        onnx.save(model, folder / "m.onnx")
        try:
            return export_onnx(folder / "m.onnx", folder / "m.tgrt", target="native", check=False)
        except ExportError as error:
            if not (match := re.search(r"its input (\d+) must not depend", str(error))):
                raise
            name = model.graph.node[0].input[int(match[1])]
            model.graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))


def outcome(case, folder):
    model, (given, wanted) = case.model, case.data_sets[0]
    inputs = named(model.graph.input, given)
    # A case has the opset in which its operator last changed, which may be older than is supported.
    model.opset_import[0].version = max(model.opset_import[0].version, 7)
    try:
        export(model, inputs, folder)
    except ExportError:
        return "refused"
    got = load(folder / "m.tgrt")(**inputs)
    for name, expected in named(model.graph.output, wanted).items():
        assert (got[name].shape, got[name].dtype) == (expected.shape, expected.dtype), case.name
        np.testing.assert_allclose(got[name], expected, rtol=1e-3, atol=1e-6, err_msg=case.name)
    return "right"


@pytest.mark.parametrize("operator", sorted(OPERATORS) if FULL else SAMPLE)
def test_onnxs_cases_are_right_or_refused(operator, tmp_path):
    outcomes, cases = Counter(), list(cases_of(operator))
    for case in random.Random(0).sample(cases, len(cases)):
        outcomes[outcome(case, tmp_path)] += 1
        if outcomes["right"] and not FULL:
            break
    print(dict(outcomes))
    assert outcomes["right"]
