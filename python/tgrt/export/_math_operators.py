"""ONNX's operators for arithmetic, reductions, norms and matrix products."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

import numpy as np
from onnx import helper

from ._call import Call, operator
from ._errors import ExportError
from ._lengths import largest, product
from ._nodes import BOOL, FLOAT, INT64, AlongRows, Constant, Map, MatMul, Node, Reduce, Value
from ._tensors import (
    along_axis,
    apply,
    broadcast,
    checked_type,
    common_shape,
    floats_of,
    literal,
    node_of,
    reshape,
    swap_axes,
)

# A kernel keeps a row of a norm or softmax on its stack, and strips of a computed matrix.
_MAX_ROW, _MAX_DEPTH = 1 << 19, 1 << 14

# {0} and {1} are the inputs. A name in angle brackets is an attribute, with its default.
_FLOAT_FORMULAS = {
    "Celu": "{0} < 0 ? <alpha=1> * (exp_of({0} / <alpha=1>) - 1) : {0}",
    "Elu": "{0} < 0 ? <alpha=1> * (exp_of({0}) - 1) : {0}",
    "HardSigmoid": "__builtin_fmaxf(0, __builtin_fminf(1, <alpha=0.2> * {0} + <beta=0.5>))",
    "HardSwish": "{0} * ({0} < -3 ? 0 : {0} > 3 ? 1 : {0} * (1.0f / 6) + 0.5f)",
    "LeakyRelu": "{0} < 0 ? <alpha=0.01> * {0} : {0}",
    "Mish": "{0} * tanh_of(__builtin_log1pf(exp_of({0})))",
    "Reciprocal": "1 / {0}",
    "Round": "__builtin_rintf({0})",
    "Selu": "<gamma=1.05070102> * ({0} < 0 ? <alpha=1.67326319> * (exp_of({0}) - 1) : {0})",
    "Softplus": "{0} > 20 ? {0} : __builtin_log1pf(exp_of({0}))",
    "Softsign": "{0} / (1 + __builtin_fabsf({0}))",
    "Swish": "{0} * sigmoid_of(<alpha=1> * {0})",
    "ThresholdedRelu": "{0} > <alpha=1> ? {0} : 0",
    **{op: f"{op.lower()}_of({{0}})" for op in ["Erf", "Exp", "Sigmoid", "Tanh"]},
    **{
        op: f"__builtin_{op.lower()}f({{0}})"
        for op in ["Atan", "Ceil", "Cos", "Cosh", "Floor", "Log", "Sin", "Sinh", "Sqrt", "Tan"]
    },
}
# These take any type, and more than two inputs are combined in turn.
_FORMULAS = {
    "Abs": "{0} <= 0 ? 0 - {0} : {0}",
    "Add": "{0} + {1}",
    "Max": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "Min": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "Mul": "{0} * {1}",
    "Neg": "-{0}",
    "PRelu": "{0} < 0 ? {0} * {1} : {0}",
    "Relu": "{0} < 0 ? 0 : {0}",
    "Sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
    "Sub": "{0} - {1}",
    "Sum": "{0} + {1}",
}
_CONDITIONS = {
    "And": "{0} && {1}",
    "Equal": "{0} == {1}",
    "Greater": "{0} > {1}",
    "GreaterOrEqual": "{0} >= {1}",
    "IsNaN": "{0} != {0}",
    "Less": "{0} < {1}",
    "LessOrEqual": "{0} <= {1}",
    "Not": "!{0}",
    "Or": "{0} || {1}",
    "Xor": "{0} != {1}",
}


@operator(*_FLOAT_FORMULAS)
def _float_function(call: Call) -> Value:
    def attribute(match: re.Match[str]) -> str:
        return literal(call.get(match[1], float(match[2])))

    formula = re.sub(r"<(\w+)=([\d.]+)>", attribute, _FLOAT_FORMULAS[call.op])
    return apply(formula, floats_of(call.value()), op=call.op)


@operator(*_FORMULAS)
def _arithmetic(call: Call) -> Value:
    formula = _FORMULAS[call.op]
    if "{1}" not in formula:
        return apply(formula, call.value())
    return functools.reduce(lambda a, b: apply(formula, a, b, op=call.op), call.values())


@operator(*_CONDITIONS)
def _condition(call: Call) -> Value:
    return apply(_CONDITIONS[call.op], *call.values(), dtype=BOOL)


def _scalar(node: Node) -> float | None:
    return node.array.item() if isinstance(node, Constant) and node.array.size == 1 else None


def _parts(node: Node, op: str) -> list[Node]:
    return node.sources if isinstance(node, Map) and node.op == op else []


def _averaged(node: Node) -> Node | None:
    """Returns x if `node` is the mean of x along its last axis."""
    for total in _parts(node, "ReduceMean"):
        if isinstance(total, Reduce) and total.axes == [total.ndim - 1]:
            return total.sources[0]
    return None


def _along_rows(rows: Node, op: str, epsilon: float = 0) -> Node:
    if largest(rows.shape[-1]) > _MAX_ROW:
        raise ExportError(f"it works on more than {_MAX_ROW:,} elements at once")
    return AlongRows(rows.shape, rows.dtype, [rows], op, epsilon)


def _as_layer_norm(centred: Node, divisor: Node) -> Node | None:
    """Recognises (x - mean) / sqrt(variance + epsilon), which is how opsets before 17 say it."""
    match _parts(centred, "Sub"), [_parts(each, "Add") for each in _parts(divisor, "Sqrt")]:
        case [x, mean], [[variance, epsilon]] if _averaged(mean) is x and x.dtype == FLOAT:
            squares, small = (
                _averaged(variance),
                _scalar(epsilon) if epsilon.ndim <= x.ndim else None,
            )
            if squares and _parts(squares, "Mul") == [centred, centred] and small is not None:
                return _along_rows(x, "layer_norm", small)
    return None


@operator("Div")
def _divide(call: Call) -> Value:
    a, b = map(node_of, call.values())
    if a.dtype.kind == "f":
        return _as_layer_norm(a, b) or apply("{0} / {1}", a, b)
    return apply("{1} ? {0} / {1} : 0" if a.dtype.kind == "u" else "quotient_of({0}, {1})", a, b)


@operator("Mod")
def _modulus(call: Call) -> Value:
    kind = call.value().dtype.kind
    signed = "remainder_of({0}, {1})" if call.get("fmod") else "modulus_of({0}, {1})"
    if kind == "f" and not call.get("fmod"):
        raise ExportError("floats need fmod=1")
    formulas = {"f": "__builtin_fmod({0}, {1})", "u": "{1} ? {0} % {1} : 0"}
    return apply(formulas.get(kind, signed), *call.values())


@operator("Pow")
def _power(call: Call) -> Value:
    base, exponent = map(node_of, call.values())
    if exponent.ndim <= base.ndim and _scalar(exponent) in (2, 3):
        square = apply("{0} * {1}", base, base, op="Mul")
        return square if _scalar(exponent) == 2 else apply("{0} * {1}", square, base)
    suffix = "f" if base.dtype == FLOAT else ""
    return apply(f"__builtin_pow{suffix}({{0}}, {{1}})", base, exponent)


@operator("Gelu")
def _gelu(call: Call) -> Value:
    exact = "0.5f * {0} * (1 + erf_of({0} * 0.70710678f))"
    rough = "{0} * sigmoid_of(1.59576912f * {0} * (1 + 0.044715f * {0} * {0}))"
    return apply(rough if call.get("approximate") == "tanh" else exact, floats_of(call.value()))


@operator("Clip")
def _clip(call: Call) -> Value:
    value = call.value()
    for position, name, sign in [(1, "min", "<"), (2, "max", ">")]:
        limit = (
            np.array(call.get(name), value.dtype)
            if name in call.attributes
            else call.optional(position)
        )
        if limit is not None:
            value = apply(f"{{0}} {sign} {{1}} ? {{1}} : {{0}}", value, limit)
    return value


@operator("Where")
def _where(call: Call) -> Value:
    return apply("{0} ? {1} : {2}", *call.values(), dtype=node_of(call.value(1)).dtype)


@operator("Cast", "CastLike")
def _cast(call: Call) -> Value:
    node = node_of(call.value())
    if call.op == "Cast":
        dtype = checked_type(helper.tensor_dtype_to_np_dtype(call.get("to")))
    else:
        dtype = node_of(call.value(1)).dtype
    return node if dtype == node.dtype else apply("{0}", node, dtype=dtype)


def reduce(value: Value, op: str, axes: Sequence[int]) -> Node:
    node, axes = node_of(value), sorted({axis % value.ndim for axis in axes})
    shape = tuple(1 if axis in axes else length for axis, length in enumerate(node.shape))
    return Reduce(shape, INT64 if op.startswith("arg") else node.dtype, [node], op, axes)


def mean(value: Value, axes: Sequence[int]) -> Node:
    count = product(value.shape[axis] for axis in axes)
    return apply(f"{{0}} / {count}", reduce(value, "sum", axes), op="ReduceMean")


# A formula for each element, the reduction, and a formula for its result.
_REDUCTIONS = {
    "ReduceL1": (_FORMULAS["Abs"], "sum", ""),
    "ReduceL2": ("{0} * {0}", "sum", "__builtin_sqrt({0})"),
    "ReduceMax": ("", "max", ""),
    "ReduceMean": ("", "mean", ""),
    "ReduceMin": ("", "min", ""),
    "ReduceProd": ("", "product", ""),
    "ReduceSum": ("", "sum", ""),
    "ReduceSumSquare": ("{0} * {0}", "sum", ""),
    "ArgMax": ("", "argmax", ""),
    "ArgMin": ("", "argmin", ""),
}


@operator(*_REDUCTIONS)
def _reduction(call: Call) -> Value:
    value, (before, op, after) = call.value(), _REDUCTIONS[call.op]
    axes = [call.axis(0)] if op.startswith("arg") else call.numbers(1, "axes")
    if not axes and not call.get("noop_with_empty_axes"):
        axes = list(range(value.ndim))
    axes = [axis % value.ndim for axis in axes]
    op += "_last" if call.get("select_last_index") else ""
    value = apply(before, value) if before else value
    value = mean(value, axes) if op == "mean" else reduce(value, op, axes)
    value = apply(after, value) if after else value
    kept = [length for axis, length in enumerate(value.shape) if axis not in axes]
    return value if call.get("keepdims", 1) else reshape(value, kept)


def _along(value: Value, axis: int, op: str) -> Node:
    return swap_axes(_along_rows(swap_axes(value, axis, -1), op), axis, -1)


def _from_axis(value: Value, axis: int, op: str, epsilon: float = 0) -> Node:
    """Applies a function of rows to the axes from `axis` on, taken together."""
    rows = reshape(floats_of(value), [*value.shape[:axis], product(value.shape[axis:])])
    return reshape(_along_rows(rows, op, epsilon), value.shape)


@operator("Softmax", "LogSoftmax")
def _softmax(call: Call) -> Value:
    op = "softmax" if call.op == "Softmax" else "log_softmax"
    if call.opset < 13:
        return _from_axis(call.value(), call.axis(1), op)
    return _along(floats_of(call.value()), call.axis(-1), op)


@operator("CumSum")
def _cumulative_sum(call: Call) -> Value:
    if call.get("exclusive") or call.get("reverse"):
        raise ExportError("exclusive and reversed sums are not supported")
    return _along(call.value(), call.numbers(1)[0], "cumulative_sum")


@operator("LayerNormalization", "RMSNormalization")
def _layer_norm(call: Call) -> list[Value]:
    op = "layer_norm" if call.op == "LayerNormalization" else "rms_norm"
    x, axis, epsilon = call.value(), call.axis(-1), call.get("epsilon", 1e-5)
    formula = "{0} * {1}" if call.optional(2) is None else "{0} * {1} + {2}"
    result = apply(formula, _from_axis(x, axis, op, epsilon), *call.values()[1:])
    # The optional outputs cost nothing unless something uses them.
    centre = mean(x, range(axis, x.ndim))
    variance = mean(apply("({0} - {1}) * ({0} - {1})", x, centre), range(axis, x.ndim))
    return [result, centre, apply(f"1 / __builtin_sqrtf({{0}} + {literal(epsilon)})", variance)]


@operator("InstanceNormalization")
def _instance_norm(call: Call) -> Value:
    normed = _from_axis(call.value(), 2, "layer_norm", call.get("epsilon", 1e-5))
    return apply(
        "{0} * {1} + {2}", normed, *(along_axis(v, 1, normed.ndim) for v in call.values()[1:])
    )


@operator("BatchNormalization")
def _batch_norm(call: Call) -> Value:
    if call.get("training_mode"):
        raise ExportError("training mode is not supported")
    gain, bias, centre, variance = (call.known(i).astype(np.float64) for i in range(1, 5))
    scale = gain / np.sqrt(variance + call.get("epsilon", 1e-5))
    x = floats_of(call.value())
    factors = (along_axis(a.astype(FLOAT), 1, x.ndim) for a in (scale, bias - centre * scale))
    return apply("{0} * {1} + {2}", x, *factors)


def _matrix_product(a: Node, b: Node) -> Node:
    if a.shape[-1] != b.shape[-2]:
        raise ExportError("its matrices do not fit, for some lengths in the given ranges")
    if not (isinstance(b, Constant) and b.ndim == 2):
        if largest(a.shape[-1]) > _MAX_DEPTH:
            raise ExportError(f"it multiplies computed matrices along over {_MAX_DEPTH:,} elements")
        batches = common_shape(a.shape[:-2], b.shape[:-2])
        a, b = (broadcast(each, batches + each.shape[-2:]) for each in (a, b))
    return MatMul((*a.shape[:-1], b.shape[-1]), FLOAT, [a, b])


@operator("MatMul")
def _matmul(call: Call) -> Value:
    a, b = map(floats_of, call.values())
    rows = reshape(a, (1, *a.shape)) if a.ndim == 1 else a
    result = _matrix_product(rows, reshape(b, (*b.shape, 1)) if b.ndim == 1 else b)
    *batches, m, n = result.shape
    return reshape(result, [*batches, *[m] * (a.ndim > 1), *[n] * (b.ndim > 1)])


@operator("Gemm")
def _gemm(call: Call) -> Value:
    def operand(value: Value, is_transposed: bool) -> Node:
        if is_transposed:
            value = swap_axes(value, 0, 1) if isinstance(value, Node) else value.T
        return floats_of(value)

    a, b = operand(call.value(), call.get("transA")), operand(call.value(1), call.get("transB"))
    formula = f"{{0}} * {literal(call.get('alpha', 1))}"
    if call.optional(2) is not None:
        formula += f" + {{1}} * {literal(call.get('beta', 1))}"
    return apply(formula, _matrix_product(a, b), *call.values()[2:])
