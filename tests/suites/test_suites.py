"""A seeded sample of the outside suites, which needs no peer. `make test-suites` runs them all."""

import os
import random
import signal
import time

import ggml
import ggml_launches
import hashcat
import numpy as np
import piglit
import pytest
from piglit_format import mismatch, parse_argument
from workers import Worker


def installed(suite):
    if not suite.FOLDER.exists():
        reason = f"{suite.__name__} is not installed; run `make setup`"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return suite.files()


def check(suite, target, files, count):
    files = random.Random(target).sample(files, count)
    with Worker(target) as worker:
        results = [(file, *each) for file in files for each in suite.run(worker, file).items()]
    failures = [f"{file}, {test}: {reason}" for file, test, reason in results if reason]
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(("target", "count"), [("CPU", 20), ("CUDA", 5), ("DSP:SIM", 5)])
def test_piglits_programs_pass(target, count):
    check(piglit, target, installed(piglit), count)


@pytest.mark.parametrize("target", ggml.TARGETS)
def test_ggmls_kernels_compile(target):
    # The others take seconds each, or need Qualcomm's extensions.
    texts = {file: ggml.source(file) for file in installed(ggml)}
    files = [file for file, text in texts.items() if len(text) < 8000 and "qcom_sub" not in text]
    check(ggml, target, files, 2)


@pytest.mark.parametrize(("target", "count"), [("CPU", 6), ("CUDA", 2), ("DSP:SIM", 1)])
def test_ggmls_kernels_give_numpys_results(target, count):
    installed(ggml)
    check(ggml_launches, target, ggml_launches.files(), count)


def test_a_kernel_whose_lanes_load_halves_under_a_mask_compiles_for_the_dsp():
    installed(ggml)
    check(ggml, "DSP:SIM", ["mul_mv_q2_k_f32_flat"], 1)


def test_hashcat_finds_the_word_with_a_known_hash():
    check(hashcat, "CPU", installed(hashcat)[:1], 1)


def test_a_result_outside_piglits_tolerance_is_noticed():
    expected = parse_argument("0 buffer float3[1] 1.0 nan -inf tolerance 2 ulp")
    assert not mismatch(expected, np.float32([[1 + 2**-22, np.nan, -np.inf, 7]]))
    for wrong in [
        [1 + 3 * 2**-23, np.nan, -np.inf],
        [np.nan, np.nan, -np.inf],
        [1, np.nan, np.nan],
    ]:
        assert mismatch(expected, np.float32([[*wrong, 0]]))
    expected = parse_argument("0 buffer ulong[2] repeat 0xffffffffffffffff")
    assert "element 1" in mismatch(expected, np.uint64([[2**64 - 1], [2**64 - 2]]))


def crash(target):
    os.kill(os.getpid(), signal.SIGKILL)


def hang(target):
    time.sleep(3600)


def test_a_crash_or_a_hang_fails_one_check_and_the_next_one_runs():
    with Worker("CPU") as worker:
        assert "ended with status -9" in worker.failure(crash)
        assert worker.failure(len) is None
        assert "no result" in worker.failure(hang, timeout=0.1)
