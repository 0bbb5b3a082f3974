"""The kernel files of ggml's OpenCL backend, compiled with the options that ggml gives them."""

import re
from fnmatch import fnmatch

from workers import PEERS, TOOLS, Worker, build, device

FOLDER = TOOLS / "llama-native/source/ggml/src/ggml-opencl/kernels"
TARGETS = ["CPU", "CUDA", "HIP", "DSP:SIM"]

MAD = "-cl-mad-enable"
FAST = f"{MAD} -cl-unsafe-math-optimizations -cl-finite-math-only -cl-fast-relaxed-math"
MOE = f"{MAD} -cl-fast-relaxed-math"
GEMV = f"{MAD} -DSIMDGROUP_WIDTH=64"
# The first match applies. Where ggml builds several variants of a file, this is one of them. Macros
# are left out where the file's default is a value that ggml passes.
OPTIONS = {
    "*_coopmat": "",
    "top_k_mask": "-DMASK_F16=1",
    "mul_mm_q[23]_k_f32_l4_lm": f"{FAST} -DBK=32 -DLM_HALF=0",
    "mul_mm_f16_f32_kq_kqv": f"{FAST} -DKQV",
    "fwht": f"{FAST} -DSRC_TYPE=half",
    "dsv4_hc": f"{FAST} -DHC_VEC=4",
    "conv2d": f"{FAST} -DUSE_FP16=1",
    "gated_delta_net": f"{FAST} -DS_V=128 -DKDA=0 -DSUBGROUP_SIZE=32 -DLANES_PER_COLUMN=8"
    " -DCOLS_PER_LANE_GROUP=4 -DUSE_QCOM_SUBGROUP_SHUFFLE=0 -DSUBGROUPS_PER_WG=1",
    "flash_attn_f*": f"{FAST} -DDK=64 -DDV=64 -DBLOCK_M=64 -DBLOCK_N=32 -DFA_SG=32",
    "flash_attn_pre_f16": f"{FAST} -DDK=64 -DDV=64 -DBLOCK_M=64 -DBLOCK_N=32 -DFA_SG=32",
    "gemm_moe_q8_1_dp4a": f"{MOE} -DMOE_QT=80",
    "gem[mv]_moe_*": MOE,
    "moe_reorder_*": MOE,
    "transpose_activation_q8": MOE,
    "gemm_noshuffle_q6_k_f32": MOE,
    "gemv_noshuffle_q2_0_f32": f"{FAST} -DQ2_0_MV_WIDE=0",
    "gemv_noshuffle_q[23]_k_f32": FAST,
    "gemv_noshuffle_q4_0_f32_spec": f"{GEMV} -DLINE_STRIDE_A=2048 -DBLOCK_STRIDE_A=16384",
    "gemv_noshuffle_q*": GEMV,
    "gemv_noshuffle_iq4_nl_f32": GEMV,
    "*": FAST,
}


def files():
    return sorted(path.stem for path in FOLDER.glob("*.cl") if not path.stem.endswith("_grid"))


def source(file):
    """Returns a file's text. ggml puts a quantisation's table before each file that uses it."""
    quantisation = re.search(r"_(iq[123]_[a-z]+|iq4_xs)_", file)
    tables = [quantisation[1].replace("iq1_m", "iq1_s") + "_grid"] if quantisation else []
    return "".join((FOLDER / f"{name}.cl").read_text() for name in [*tables, file])


def binary(target, file):
    options = next(options for pattern, options in OPTIONS.items() if fnmatch(file, pattern))
    return build(target, source(file), ("-cl-std=CL3.0", *options.split()))


def check_build(target, file):
    compiled = binary(target, file)
    if target != "HIP":
        for entry in compiled.entries:
            device(target).kernel(compiled, entry)


def run(worker, file):
    return {"build": worker.failure(check_build, file)}


def passed_by_peers(file):
    for peer in PEERS:
        with Worker(peer) as worker:
            failure = worker.failure(check_build, file)
        assert not failure or not failure.startswith("UnavailableError"), failure
        if not failure:
            return {"build"}
    return set()
