"""Prints, as JSON, the kernels that tinygrad's OpenCL renderer makes of many small computations.

`tinygrad_kernels.py [COUNT]` takes a seeded sample of COUNT computations. It is a program because
tinygrad reads its settings once, at import, and other tests give it other ones.
"""

import json
import random
import sys

from tinygrad import Tensor, dtypes
from tinygrad.codegen import to_program
from tinygrad.helpers import Target
from tinygrad.renderer.cstyle import OpenCLRenderer
from tinygrad.uop.ops import Ops


def image(x):
    return x.reshape(1, 1, *x.shape)


ON_ANY_NUMBER = {
    "arithmetic": lambda a, b: a * b + a - b,
    "where": lambda a, b: (a < b).where(a, b.maximum(3)),
    "equal": lambda a, b: (a == b) | (a > 1),
    "row sums": lambda a, b: (a * b).sum(1),
    "column maxima": lambda a, b: a.max(0),
    "total": lambda a, b: a.sum(),
    "argmax": lambda a, b: a.argmax(1),
    "cumsum": lambda a, b: a.cumsum(1),
    "matmul": lambda a, b: a @ b.T,
    "pad and flip": lambda a, b: a.pad(((1, 2), (3, 0))).flip(1).T + 1,
    "cat and triu": lambda a, b: a.triu().cat(b, dim=1),
    "to float": lambda a, b: a.float() / 3,
}
ON_FLOATS = {
    "exp and log": lambda a, b: a.exp() + b.abs().log(),
    "sin and cos": lambda a, b: a.sin() * (b * 100).cos(),
    "sqrt": lambda a, b: a.abs().sqrt() / b,
    "pow": lambda a, b: a.abs() ** b,
    "rounding": lambda a, b: a.floor() + b.round() + (a * b).trunc(),
    "gelu": lambda a, b: a.gelu() + b.sigmoid(),
    "erf": lambda a, b: a.erf(),
    "softmax": lambda a, b: a.softmax(),
    "layernorm": lambda a, b: a.layernorm(),
    "attention": lambda a, b: image(a).scaled_dot_product_attention(image(b), image(b)),
    "convolution": lambda a, b: image(a).conv2d(image(b[:3, :3]), padding=1).relu(),
    "pooling": lambda a, b: image(a).max_pool2d() + image(b).avg_pool2d(),
    "interpolate": lambda a, b: image(a).interpolate((10, 12)),
    "gradient": lambda a, b: (a @ b.T).tanh().sum().gradient(a)[0],
    "to integer": lambda a, b: (a * 50).cast(dtypes.int16),
    "through bfloat16": lambda a, b: (a.float() / 3).cast(dtypes.bfloat16).float(),
}
ON_INTEGERS = {
    "division": lambda a, b: a // b + a % 7,
    "bits": lambda a, b: (a ^ b) & (a >> 2) | (b & 15) << 3,
    "gather": lambda a, b: a[b[0].int() % a.shape[0]],
    "bitcast": lambda a, b: a.int().bitcast(dtypes.uint8) + 1,
}
# tinygrad vectorises, unrolls and groups each of these in a different way.
SHAPES = [(7, 13), (16, 64), (32, 12)]
FLOATS, INTEGERS = ["float32", "float64"], ["int32", "uint8", "int64"]
COMPUTATIONS = [
    (f"{name} of {dtype}{list(shape)}", compute, dtype, shape)
    for family, types in [
        (ON_ANY_NUMBER, FLOATS + INTEGERS),
        (ON_FLOATS, FLOATS),
        (ON_INTEGERS, [*INTEGERS, "int16", "uint32"]),
    ]
    for name, compute in family.items()
    for dtype in types
    for shape in SHAPES
]


def kernels_of(result, renderer):
    for call in result.contiguous().schedule_linear().src:
        if call.src[0].op is not Ops.SINK:
            continue
        program = to_program(call.src[0], renderer)
        info, buffers = program.arg, call.src[1:]
        (source,) = [part.arg for part in program.src if part.op is Ops.SOURCE]
        yield {
            "source": source.replace(f" {info.function_name}(", " KERNEL_NAME("),
            "groups": info.global_size,
            "local": info.local_size,
            "buffers": [(buffers[i].dtype.fmt, buffers[i].max_numel()) for i in info.globals],
        }


def main(count=None):
    renderer = OpenCLRenderer(Target(device="CL", arch="cl_khr_fp64"))
    chosen = random.Random(0).sample(COMPUTATIONS, int(count or len(COMPUTATIONS)))
    distinct = {}
    for title, compute, dtype, shape in chosen:
        a, b = (Tensor.empty(shape, dtype=dtype, device="NULL") for _ in range(2))
        for kernel in kernels_of(compute(a, b), renderer):
            distinct.setdefault(kernel["source"], kernel | {"title": title})
    json.dump(list(distinct.values()), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
