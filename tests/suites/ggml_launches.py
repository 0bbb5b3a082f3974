"""Launches of ggml's kernels, one of each kind, with the results that NumPy computes.

The same launches run on the peers, so libtgrt and a peer agree when both pass.
"""

from typing import NamedTuple

import ggml
import numpy as np
from workers import device

import tgrt

TARGETS = ["CPU", "CUDA", "DSP:SIM", "Intel"]
ROWS, COLUMNS = 8, 160
RANDOM = np.random.default_rng(19)
X = RANDOM.normal(size=(ROWS, COLUMNS)).astype(np.float32)
Y = RANDOM.normal(size=COLUMNS).astype(np.float32)
EXACT_X, EXACT_Y = X.astype(float), Y.astype(float)
SCALES = RANDOM.uniform(0.01, 0.1, (ROWS, COLUMNS // 32, 1)).astype(np.float16)
BYTES = RANDOM.integers(0, 256, (ROWS, COLUMNS // 32, 32), np.uint8)


class Launch(NamedTuple):
    file: str
    grid: tgrt.Grid | None
    """None gives each row a group of one sub-group."""
    args: dict
    """By name. Of the other parameters, offsets are 0, integers are 1 and pointers are `src0`."""
    expected: np.ndarray
    """The result. It must match exactly, unless it was computed in double precision."""


def _rows(**more):
    """Returns the arguments that describe X, and a result of the same shape."""
    shape = {"ne00": COLUMNS, "ne01": ROWS, "ne0": COLUMNS}
    return {"src0": X, "nb00": 4, "nb0": 4, "nb01": X[0].nbytes, "nb1": X[0].nbytes} | shape | more


def _product(matrix, **more):
    """Returns the arguments for multiplying a matrix by Y."""
    return _rows(src0=matrix, nb01=matrix[0].nbytes, src1=Y, ne10=COLUMNS, ne0=ROWS, **more)


def _blocks(quants):
    return np.concatenate([SCALES.view(np.uint8), quants], axis=-1)


def _rope():
    angles = np.arange(ROWS)[:, None] * 10000.0 ** (-np.arange(0, COLUMNS, 2) / COLUMNS)
    rotated = EXACT_X.view(complex) * np.exp(1j * angles)
    args = _rows(src1=np.arange(ROWS, dtype=np.int32), nb02=X[0].nbytes, nb2=X[0].nbytes)
    args |= {"n_dims": COLUMNS, "n_ctx_orig": 512, "n_offs": 0, "freq_base": 10000.0}
    args |= {"freq_scale": 1.0, "ext_factor": 0.0, "attn_factor": 1.0}
    args |= {"beta_fast": 32.0, "beta_slow": 1.0}
    return Launch("rope", tgrt.Grid((1, ROWS), 32), args, rotated.view(float))


def _tiled_product():
    a, b = (RANDOM.normal(size=(rows, 32)).astype(np.float32) for rows in (70, 20))
    args = {"src0": a, "src1": b, "ne00": 32, "ne01": 70, "ne11": 20}
    args |= {"stride_a": 32, "stride_b": 32, "stride_d": 70}
    return Launch("mul_mm_f32_f32_l4_lm", tgrt.Grid(2, 128), args, b.astype(float) @ a.T)


Q8 = (SCALES.astype(float) * BYTES.view(np.int8)).reshape(X.shape)
NIBBLES = np.concatenate([BYTES[..., :16] & 15, BYTES[..., :16] >> 4], axis=-1)
Q4 = (SCALES.astype(float) * (NIBBLES - 8.0)).reshape(X.shape)
X16, Y16 = X.astype(np.float16), Y.astype(np.float16)
CENTRED = EXACT_X - EXACT_X.mean(1, keepdims=True)
EACH_FOUR = tgrt.Grid(X.size // 4 // 64, 64)
LAUNCHES = {
    "add_row": Launch("add", EACH_FOUR, _rows(src1=Y, ne=COLUMNS // 4), EXACT_X + Y),
    "add_row_f16": Launch(
        "add", EACH_FOUR, _rows(src0=X16, src1=Y, ne=COLUMNS // 4, type_src0=0), X16 + Y16
    ),
    "gelu_4": Launch(
        "gelu",
        EACH_FOUR,
        _rows(),
        EXACT_X / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (EXACT_X + 0.044715 * EXACT_X**3))),
    ),
    "norm": Launch(
        "norm",
        tgrt.Grid(ROWS, 64),
        _rows(eps=1e-5, sum=tgrt.Local(256)),
        CENTRED / np.sqrt(EXACT_X.var(1, keepdims=True) + 1e-5),
    ),
    "rms_norm": Launch(
        "rms_norm",
        tgrt.Grid(ROWS, 64),
        _rows(eps=1e-5, sum=tgrt.Local(8)),
        EXACT_X / np.sqrt((EXACT_X**2).mean(1, keepdims=True) + 1e-5),
    ),
    "soft_max": Launch(
        "softmax_f32",
        None,
        _rows(scale=0.5, max_bias=0.0, m0=1.0, m1=1.0),
        np.exp(EXACT_X / 2) / np.exp(EXACT_X / 2).sum(1, keepdims=True),
    ),
    "rope_norm_f32": _rope(),
    "cumsum_blk": Launch(
        "cumsum",
        tgrt.Grid(ROWS, 32),
        _rows(ne00=30),
        EXACT_X[:, :30].cumsum(1),
    ),
    "transpose_32": Launch(
        "transpose",
        tgrt.Grid((COLUMNS // 4, ROWS // 4), items=True),
        {"input": X, "rows": ROWS // 4, "cols": COLUMNS // 4},
        X.T,
    ),
    "get_rows_q4_0": Launch(
        "get_rows",
        tgrt.Grid(3, 8),
        _product(_blocks(BYTES[..., :16]), nb10=4) | {"src1": np.int32([5, 0, 7])},
        Q4[[5, 0, 7]],
    ),
    "mul_mat_f16_f32": Launch(
        "mul_mv_f16_f32", tgrt.Grid(ROWS, 32), _product(X16, nb11=Y.nbytes), X16 @ EXACT_Y
    ),
    "mul_mat_q4_0_f32": Launch(
        "mul_mv_q4_0_f32", tgrt.Grid(ROWS // 4, 16), _product(_blocks(BYTES[..., :16])), Q4 @ Y
    ),
    "mul_mv_q8_0_f32": Launch(
        "mul_mv_q8_0_f32", tgrt.Grid(ROWS // 8, 32), _product(_blocks(BYTES)), Q8 @ Y
    ),
    "mul_mm_f32_f32_l4_lm": _tiled_product(),
}


def files():
    return list(LAUNCHES)


def check_launch(target, name):
    launch, dev = LAUNCHES[name], device(target)
    kernel = dev.kernel(ggml.binary(target, launch.file), f"kernel_{name}")
    is_exact = launch.expected.dtype != float
    dtype = launch.expected.dtype if is_exact else np.float32
    result = dev.array(np.full(launch.expected.shape, np.nan, dtype))
    args = {"dst": result.view(), "output": result.view()}
    for key, value in launch.args.items():
        args[key] = dev.array(value).view() if isinstance(value, np.ndarray) else value

    def argument(param):
        if param.kind == "image":
            return dev.image(X.size // 4, kind="1d_buffer", buffer=args[param.name])
        if param.name in args:
            return args[param.name]
        return args["src0"] if param.kind == "buffer" else int("offset" not in param.name)

    grid = launch.grid or tgrt.Grid(ROWS, kernel.sub_group_size or 1)
    kernel(*map(argument, kernel.params), grid=grid)
    # With ggml's options, the specification allows sin and cos this error.
    tolerance = 0 if is_exact else 2**-11 * abs(launch.expected).max()
    np.testing.assert_allclose(result.numpy(), launch.expected, rtol=0, atol=tolerance)


def run(worker, name):
    return {"launch": worker.failure(check_launch, name)}


def passed_by_peers(name):
    """Every launch must pass, since the peer is one of the targets."""
    return {"launch"}
