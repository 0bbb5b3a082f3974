"""Whole models run on the backend, and give the logits of ggml's CPU backend."""

import re

import pytest
from llama_programs import LOGIT_ERROR, TEXT, error, long, model, program, run

ARCHITECTURES = ["llama", "qwen2", "qwen3", "gpt2"]
ATTENTIONS = ["flash=1", "flash=0", "flash=1 kv=q8_0", "flash=0 kv=q8_0"]
QUANTISED = ["q8_0", "q4_0", "q4_k_m"]
STEPS = "score:21 generate:3"


def ops_by_device(log):
    """Reads the nodes that are computed from the scheduler's report, which shortens names."""
    ops = {}
    for op, device in re.findall(r"node # *\d+ \( *(\w+)\):.*?\[ *(\w+) .*?,c=1:", log):
        ops.setdefault(device, set()).add(op)
    return ops


def logits_with_no_fallback(drive, name, words, device="CPU"):
    got = drive(name, words, device, GGML_SCHED_DEBUG="2")
    ops = ops_by_device(got.log)
    assert "MUL_MAT" in ops["TGRT0"]
    assert ("FLASH_ATTN" in ops["TGRT0"]) == ("flash=0" not in words)
    # llama.cpp keeps the embeddings in host memory, where a GPU cannot look them up.
    assert ops.get("CPU", set()) <= (set() if device == "CPU" else {"GET_ROWS"})
    return got.logits()


def check(drive, name, words, bound, device="CPU"):
    got = logits_with_no_fallback(drive, name, words, device)
    assert error(got, drive(name, words, None).logits()) <= bound


@pytest.mark.parametrize(
    ("architecture", "attention"),
    [
        (architecture, attention) if row == column else long(architecture, attention)
        for row, architecture in enumerate(ARCHITECTURES)
        for column, attention in enumerate(ATTENTIONS)
    ],
)
def test_a_graph_runs_with_no_op_falling_back(drive, architecture, attention):
    check(drive, f"tiny/{architecture}", f"{attention} {STEPS}", LOGIT_ERROR)


@pytest.mark.parametrize("kind", ["q4_k_m", *map(long, ["q8_0", "q4_0", "q5_0", "q5_k_m", "bf16"])])
def test_quantised_weights_give_logits_about_as_exact_as_the_cpus(drive, kind):
    """Backends round a product's input in different ways, so both are compared with F32."""
    name = f"tiny/llama-{kind}"
    exact, theirs = (drive(each, STEPS, None).logits() for each in [f"{name}-f32", name])
    ours = logits_with_no_fallback(drive, name, STEPS)
    assert error(ours, exact) <= max(LOGIT_ERROR, 2 * error(theirs, exact))


def test_layers_that_stay_on_the_cpu_backend_keep_its_own_buffers(drive):
    got = drive("tiny/llama", f"layers=2 {STEPS}")
    assert "TGRT0 model buffer" in got.log and "CPU model buffer" in got.log
    assert "TGRT0_Host model buffer" not in got.log
    assert error(got.logits(), drive("tiny/llama", STEPS, None).logits()) <= LOGIT_ERROR


@pytest.mark.long
@pytest.mark.parametrize("attention", ATTENTIONS[:3])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_graph_runs_on_opencl(drive, architecture, attention):
    check(drive, f"tiny/{architecture}", f"{attention} {STEPS}", LOGIT_ERROR, "CL")


@pytest.mark.parametrize("kind", ["f16", *map(long, QUANTISED)])
def test_smollm2_gives_the_cpus_logits(drive, kind):
    name, words = f"smollm2/{kind}", f"text={TEXT} score:48 generate:16"
    bound = LOGIT_ERROR
    if kind in QUANTISED:
        # With quantised weights, ggml's CPU backend misses that bound against itself whenever it
        # adds in another order. The backend may differ twice as much as ggml's own variants do.
        variants = ["", "repack=0", "batch=1", "flash=0"]
        usual, *others = (drive(name, f"{words} {each}", None).logits() for each in variants)
        bound = max(bound, 2 * max(error(other, usual) for other in others))
    check(drive, name, words, bound)


@pytest.mark.long
@pytest.mark.parametrize("kind", ["f16", *QUANTISED])
def test_smollm2s_perplexity_is_within_half_a_percent_of_the_cpus(kind):
    def perplexity(name, device):
        files = ["--model", model(f"smollm2/{kind}"), "--file", TEXT]
        options = f"--device {name} --ctx-size 512 --batch-size 512 --chunks 8".split()
        done = run(program("llama-perplexity"), *files, *options, device=device)
        return float(re.search(r"Final estimate: PPL = ([\d.]+)", done.stdout + done.stderr)[1])

    expected = perplexity("none", None)
    assert expected < 30, "the converted model does not predict English"
    assert perplexity("TGRT0", "CPU") == pytest.approx(expected, rel=0.005)
