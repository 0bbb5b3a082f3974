"""llama.cpp's test-backend-ops, which compares each op with ggml's CPU backend."""

import csv
import functools
import math
import random
import re
from collections import Counter, defaultdict

import pytest
from llama_programs import FULL, program, run

WEIGHTS = ["f32", "f16", "bf16", "q8_0", "q4_0", "q5_0", "q4_K", "q5_K", "q6_K"]
# The kinds of case that every device must claim, so that none passes by claiming nothing.
REQUIRED = {
    *(f"MUL_MAT {weights}" for weights in WEIGHTS),
    *["ADD", "CONT", "CPY", "FLASH_ATTN_EXT", "GELU", "GET_ROWS", "MUL", "NORM", "RMS_NORM"],
    *["ROPE", "SCALE", "SET_ROWS", "SOFT_MAX", "SWIGLU"],
}
# Graphs of several ops that models have, and that the backend may fuse.
FUSED = {"ADD_RMS_NORM", "MUL_MAT_FUSION", "NORM_MUL_ADD", "RMS_NORM_MUL_ADD", "ROPE_SET_ROWS"}


def backend_ops(*arguments, name="TGRT0", **settings):
    return run(program("test-backend-ops"), *arguments, "-b", name, check=False, **settings)


def rows_of(done):
    lines = [line[line.index('"') :] for line in done.stdout.splitlines() if '","' in line]
    return list(csv.DictReader(lines))


def case_of(row):
    return f"{row['op_name']}({row['op_params']})"


def kind_of(case):
    """The case's op, and for a matrix product also the type of its weights."""
    op = case.partition("(")[0]
    return f"{op} {re.search(r'type_a=([^,]+)', case)[1]}" if op == "MUL_MAT" else op


def size_of(case):
    """The product of the case's whole numbers, which ranks the cases of one kind by their cost."""
    return math.prod(int(number) or 1 for number in re.findall(r"[=,\[](\d+)(?=[,\])])", case))


@functools.cache
def fused_cases():
    """`support` omits these, so they are listed by a run on the device that refuses them all."""
    devices = re.findall(r"TGRT\w+", backend_ops(name="absent").stderr.splitlines()[-1])
    done = backend_ops("-o", ",".join(FUSED), "--output", "csv", name=devices[-1])
    return [case_of(row) for row in rows_of(done)]


def supported(**settings):
    done = backend_ops("support", "--output", "csv", **settings)
    assert done.returncode == 0, done.stderr[-3000:]
    return {case_of(row) for row in rows_of(done) if row["supported"] == "1"}


@functools.cache
def comparable():
    """The cases that the reference can run."""
    return supported(name="CPU", device=None)


@functools.cache
def single_ops():
    """ggml's ops. The other names in the test are graphs, of which a backend may claim a part."""
    return set(run(program("test-backend-ops"), "--list-ops", device=None).stdout.split())


def claimed(**settings):
    """The cases that TGRT0 claims, for each kind."""
    kinds = defaultdict(list)
    for case in supported(**settings) & comparable():
        kinds[kind_of(case)].append(case)
    assert not REQUIRED - kinds.keys()
    return kinds


def must_pass(kinds):
    return [kind for kind in kinds if kind.split()[0] in single_ops()]


def passed(*arguments, **settings):
    """Runs cases, none of which may fail, and counts those of each kind that pass."""
    done = backend_ops(*arguments, timeout=4 * 3600, **settings)
    lines = re.sub(r"\x1b\[[\d;]*m", "", done.stdout).splitlines()
    failures = [line for line in lines if line.endswith(": FAIL")]
    assert not failures, "\n".join([f"{len(failures)} cases failed:", *failures[:50]])
    assert done.returncode == 0, "\n".join([*lines[-5:], done.stderr[-3000:]])
    return Counter(kind_of(line.strip()) for line in lines if line.endswith("): OK"))


@pytest.mark.long
def test_every_claimed_case_passes_on_the_cpu():
    kinds, counts = claimed(), passed()
    # `support` asks only about a case's last op, so a few claimed cases are left out.
    assert not [kind for kind in must_pass(kinds) if counts[kind] < len(kinds[kind]) / 2]
    assert not [kind for kind in REQUIRED | FUSED if counts[kind] < 4]


@pytest.mark.parametrize(
    ("settings", "smallest", "quick", "each"),
    [
        pytest.param({}, 0.7, None, 3, id="CPU"),
        pytest.param({"TGRT_KERNEL_TARGET": "x86-64"}, 0.7, 8, 6, id="portable"),
        pytest.param({"TGRT_CC": "gcc"}, 0.7, 6, 6, id="gcc"),
        pytest.param({"device": "CL"}, 0.5, 5, 6, id="CL"),
        pytest.param({"device": "CUDA"}, 0.1, 4, 3, id="CUDA"),
    ],
)
def test_a_seeded_sample_of_the_claimed_cases_passes(request, settings, smallest, quick, each):
    """Takes cases from the `smallest` fraction of each kind.

    The long run takes `each` of every kind. `make test` takes one of each of `quick` kinds, or of
    every kind if that is None.
    """
    kinds, seeded = claimed(**settings), random.Random(request.node.name)
    for case in fused_cases():
        kinds[kind_of(case)].append(case)
    chosen = sorted(kinds) if FULL or not quick else seeded.sample(sorted(REQUIRED), quick)
    sample = []
    for kind in chosen:
        cases = sorted(set(kinds[kind]), key=lambda case: (size_of(case), case))
        cases = cases[: max(each, round(smallest * len(cases)))]
        sample += seeded.sample(cases, min(len(cases), each if FULL else 1))
    counts = passed("-o", ",".join(sample), **settings)
    assert not [kind for kind in must_pass(chosen) if not counts[kind]], counts
