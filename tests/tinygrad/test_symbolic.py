"""Translated expressions have the same values as tinygrad's symbolic integers."""

import pytest
from tinygrad import UOp, Variable, dtypes
from tinygrad.uop.ops import Ops, sym_infer

import tgrt
from tgrt.tinygrad._symbolic import Translator

A, B = Variable("a", -20, 20, dtypes.int), Variable("b", 1, 7, dtypes.int)
EXPRESSIONS = [
    A * B - 3,
    A // B,
    A % B,
    A // -3,
    A.alu(Ops.CDIV, B),
    A.alu(Ops.CMOD, B),
    (B << 14) + (A >> 1),
    A.maximum(B),
    A.minimum(B),
    A & 7,
    (A < B).where(A, B * 2),
    ((A < 3) & A.ne(0) | B.eq(2)).cast(dtypes.int),
    A.cast(dtypes.bool).cast(dtypes.long),
]


@pytest.fixture
def device():
    with tgrt.Device("CPU") as opened:
        yield opened


def translator(recorder):
    scalars = {"a": recorder.scalar(), "b": recorder.scalar()}
    return Translator(lambda variable: scalars[variable.expr], recorder._expression)


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=lambda e: e.render(simplify=False))
def test_an_expression_has_tinygrads_value_over_its_whole_range(device, expression):
    out, recorder = device.empty(1, "int64"), device.record()
    store = device.compile("void store(long *out, long x) { *out = x; }", "store")
    store(out, translator(recorder)(expression), queue=recorder)
    graph = recorder.end()
    for a in range(-20, 21):
        for b in range(1, 8):
            graph(a, b)
            assert out.numpy()[0] == sym_infer(expression, {"a": a, "b": b}), (a, b)


def test_what_libtgrt_cannot_compute_is_refused_by_name(device):
    with pytest.raises(NotImplementedError, match=r"Ops\.XOR in \(a\^b\)"):
        translator(device.record())(UOp(Ops.XOR, src=(A, B)))
