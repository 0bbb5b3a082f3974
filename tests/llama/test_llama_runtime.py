"""The backend as a part of llama.cpp: devices, compiles, threads, saved state and errors."""

import itertools
import os
import re
import statistics
from pathlib import Path

import gguf
import pytest
from llama_programs import DEVICES, LOGIT_ERROR, error, long, model, program, run

SMOLLM2 = "smollm2/f16"
ABORTED = "status 2\n"
# llama.cpp's own list of an oversized cache's cells takes about a hundredth of the memory.
MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 8


def test_the_backends_devices_are_registered(drive):
    assert "device TGRT0\n" in drive("tiny/llama", "devices").output


@pytest.mark.long
@pytest.mark.parametrize("device", DEVICES)
def test_llama_bench_lists_the_device_with_its_memory(device):
    listed = run(program("llama-bench"), "--list-devices", device=device).stdout
    assert re.search(r"^ +TGRT0: .+ \([1-9]\d* MiB, \d+ MiB free\)", listed, re.M), listed


@pytest.mark.parametrize(
    ("device", "name", "options"),
    [
        ("CPU", "tiny/llama", "flash=1"),
        long("CPU", "tiny/llama", "flash=0"),
        long("CPU", "tiny/llama-q4_k_m", "kv=q8_0"),
        long("CL", "tiny/llama", "flash=1"),
    ],
)
def test_a_growing_context_and_new_prompt_lengths_compile_nothing(
    drive, tmp_path, device, name, options
):
    first = f"{options} context=2048 prompt:19 generate:1"
    drive(name, first, device, TGRT_CACHE_DIR=tmp_path)
    compiled = set(tmp_path.rglob("*"))
    assert compiled
    lengths = " ".join(f"prompt:{length} generate:2" for length in [2, 3, 8, 33, 180, 600])
    words = f"{first} {lengths} generate:200 clear prompt:5 generate:1"
    got = drive(name, words, device, TGRT_CACHE_DIR=tmp_path)
    assert set(tmp_path.rglob("*")) == compiled
    if "q8_0" not in options:
        assert error(got.logits(), drive(name, words, None).logits()) <= LOGIT_ERROR


@pytest.mark.parametrize("threads", [1, 2, long(3)])
def test_the_work_runs_on_as_many_threads_as_llama_cpp_asks_for(drive, threads):
    words = f"threads={threads} prompt:16 generate:1 threads" + " generate:1 threads" * 15
    lines = drive(SMOLLM2, words, TGRT_THREADS="16").output.splitlines()
    totals = [dict(re.findall(r"(\d+)=(\d+)", line)) for line in lines]
    tokens = [
        [int(total) - int(before.get(thread, 0)) for thread, total in after.items()]
        for before, after in itertools.pairwise(totals)
    ]
    assert max(sum(used > max(token) / 20 for used in token) for token in tokens) >= threads
    # Each launch may take different workers from the pool, so the sum of all threads is compared
    # with the busiest. The margin allows for a busy machine, which shares its cores unevenly.
    assert statistics.median(sum(token) / max(token) for token in tokens) <= 2 * threads - 0.9


@pytest.mark.parametrize(("name", "polls"), [("tiny/llama", 0), (SMOLLM2, 3)])
def test_the_abort_callback_stops_a_decode_and_the_context_stays_usable(drive, name, polls):
    got = drive(name, f"prompt:9 abort:{polls} generate:2")
    assert got.output == ABORTED
    assert error(got.logits(), drive(name, "prompt:9 generate:2", None).logits()) <= LOGIT_ERROR


@pytest.mark.parametrize("device", ["CPU", long("CL")])
@pytest.mark.parametrize("options", ["flash=1", long("flash=0"), long("kv=q8_0")])
@pytest.mark.parametrize("step", ["move", "shift:7"])
def test_decoding_continues_after_a_restored_state_or_a_shifted_context(
    drive, device, options, step
):
    words = f"{options} prompt:30 generate:2 {step} generate:3"
    got, expected = drive("tiny/llama", words, device), drive("tiny/llama", words, None)
    assert error(got.logits(), expected.logits()) <= LOGIT_ERROR


@pytest.mark.parametrize("device", ["CPU", long("CL")])
def test_two_contexts_share_a_model_on_two_threads(drive, device):
    words = "sessions=2 prompt:30 generate:60"
    got, expected = drive("tiny/llama", words, device), drive("tiny/llama", words, None)
    for session in 0, 1:
        assert error(got.logits(session), expected.logits(session)) <= LOGIT_ERROR


@pytest.mark.parametrize(
    ("device", "name"),
    [
        ("CPU", "tiny/llama"),
        ("CPU", "tiny/llama-q4_k_m"),
        *(long("CPU", f"tiny/llama-{kind}") for kind in ["q8_0", "q4_0", "q5_0", "q5_k_m", "bf16"]),
        long("CL", "tiny/llama-q4_k_m"),
    ],
)
def test_a_used_weight_reads_back_as_the_files_bytes_and_still_works(drive, device, name):
    got = drive(name, "prompt:9 generate:1 weights clear prompt:9 generate:1", device)
    for tensor in gguf.GGUFReader(model(name)).tensors:
        read = (got.folder / "weights" / tensor.name).read_bytes()
        same = read in (tensor.data.tobytes(), tensor.data.tobytes() * 2)
        assert same, tensor.name
    before, after = got.logits().reshape(2, -1)
    assert (before == after).all()


def test_a_missing_compiler_is_an_error_that_names_it(drive, tmp_path):
    settings = {"TGRT_CC": "/absent/cc", "TGRT_CACHE_DIR": tmp_path}
    got = drive("tiny/llama", "prompt:9", check=False, **settings)
    assert got.status == 1, got.log[-3000:]
    assert "/absent/cc" in got.log


def oversized_context():
    """A number of tokens for which SmolLM2's cache is four times the memory and swap space."""
    sizes = re.findall(r"^(?:Mem|Swap)Total: +(\d+)", Path("/proc/meminfo").read_text(), re.M)
    return 4 * 1024 * sum(map(int, sizes)) // 23040


def test_running_out_of_memory_is_an_error_that_says_so(drive):
    got = drive(SMOLLM2, f"context={oversized_context()} prompt:9", check=False, memory=MEMORY)
    assert got.status == 1, got.log[-3000:]
    assert re.search(r"(?i)tgrt.*(out of memory|cannot allocate)", got.log), got.log[-3000:]


@pytest.mark.long
def test_llama_completion_reports_both_errors_and_exits(tmp_path):
    def complete(*options, **settings):
        command = [program("llama-completion"), "--model", model(SMOLLM2), *options]
        usual = ["--device", "TGRT0", "--fit", "off", "-no-cnv", "--prompt", "The", "-n", "2"]
        done = run(*command, *usual, check=False, memory=MEMORY, **settings)
        assert done.returncode > 0, done.stderr[-3000:]
        return done.stderr

    assert "/absent/cc" in complete(TGRT_CC="/absent/cc", TGRT_CACHE_DIR=tmp_path)
    assert "failed to allocate" in complete("--ctx-size", str(oversized_context()))
