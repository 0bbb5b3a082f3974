"""The example's tokens against the NumPy reference, and the form of its output."""

import platform
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from gpt2_models import END_OF_TEXT, read_tokenizer, write_model, write_tensors
from gpt2_reference import Reference

PROMPT = "hello the café"
STORY = (
    "In a shocking finding, scientists discovered a herd of goats living in a remote valley. "
    "Even more surprising to the researchers was that they spoke Portuguese, 日本語 and a little "
    "Latin, kept accounts in double entry, and had opinions on the 1998 World Cup. Asked why,"
)


def expected(folder, prompt, count):
    return Reference(folder).generate(read_tokenizer(folder).encode(prompt).ids, count)


@pytest.fixture(scope="module")
def real_reference(real_model):
    return Reference(real_model)


@pytest.mark.parametrize(
    ("prompt", "count"),
    [("Hello, my name is", 64), ("The", 40), (STORY, 80), ("你好，世界 😀", 40)],
    ids=["short", "one token", "several batches", "unicode"],
)
def test_real_weights_match_numpy(gpt2, real_model, real_reference, prompt, count):
    ids = gpt2.generate(real_model, prompt, count)
    # Attention is causal, so one pass over the sequence checks every step of it.
    sequence = read_tokenizer(real_model).encode(prompt).ids + ids
    assert ids == real_reference.choices(sequence[:-1], count)


def test_a_full_context_takes_little_more_memory_than_the_file(gpt2, real_model):
    # A child inherits its parent's peak, so a small parent has to do the measuring.
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [gpt2.path, real_model, "--prompt", " the" * 1020, "--tokens", "4"]
    peak = int(subprocess.check_output([sys.executable, "-c", measure, *command])) * 1024
    assert peak < 1.25 * (real_model / "model.safetensors").stat().st_size


@pytest.mark.parametrize(
    "sizes",
    [
        {},
        {"width": 7, "heads": 7, "hidden": 5, "layers": 1},
        {"width": 64, "heads": 2, "hidden": 256, "context": 128},
        {"width": 150, "heads": 2, "hidden": 531, "layers": 2},
        {"epsilon": 0.5},
    ],
    ids=["odd", "smaller than a vector", "whole panels", "wide heads", "large epsilon"],
)
def test_random_model_matches_numpy(gpt2, tmp_path, sizes):
    write_model(tmp_path, **sizes)
    ids = gpt2.generate(tmp_path, PROMPT, 100)
    assert ids == expected(tmp_path, PROMPT, 100)
    assert len(set(ids)) > 10, "a model that repeats itself tests little"


@pytest.mark.parametrize("length", [1, 2, 3, 4, 8, 9, 13, 33, 48, 49, 50, 97, 126])
def test_prompt_of_any_length_matches_numpy(gpt2, tiny_model, length):
    prompt = "".join(np.random.default_rng(length).choice(list("abcdfg01.,"), length))
    assert gpt2.generate(tiny_model, prompt, 5) == expected(tiny_model, prompt, 5)


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("features", ["", "-mno-avx512f", "-mno-avx"])
def test_each_compiler_and_vector_width_matches_numpy(
    gpt2, tiny_model, skip_or_fail, compiler, features
):
    if not shutil.which(compiler):
        skip_or_fail(f"{compiler} is not installed")
    wrapper = tiny_model / compiler
    flags = features if platform.machine() == "x86_64" else ""
    wrapper.write_text(f'#!/bin/sh\nexec {compiler} "$@" {flags}\n')
    wrapper.chmod(0o755)
    env = {"TGRT_CC": str(wrapper), "TGRT_CACHE_DIR": str(tiny_model / "cache")}
    assert gpt2.generate(tiny_model, STORY[:70], 50, env) == expected(tiny_model, STORY[:70], 50)


@pytest.mark.parametrize("threads", ["1", "5"])
def test_any_thread_count_matches_numpy(gpt2, tiny_model, threads):
    ids = gpt2.generate(tiny_model, PROMPT, 50, {"TGRT_THREADS": threads})
    assert ids == expected(tiny_model, PROMPT, 50)


@pytest.mark.parametrize("head", ["tied", "separate", "head only"])
def test_reads_prefixed_names_and_an_output_head(gpt2, tmp_path, head):
    tensors = {f"transformer.{name}": value for name, value in write_model(tmp_path).items()}
    if head == "separate":
        tensors["lm_head.weight"] = tensors["transformer.wte.weight"][::-1].copy()
    if head == "head only":
        tensors["lm_head.weight"] = tensors.pop("transformer.wte.weight")
    write_tensors(tmp_path, tensors)
    assert gpt2.generate(tmp_path, PROMPT, 20) == expected(tmp_path, PROMPT, 20)


@pytest.mark.parametrize("logit", [0, -1], ids=["zero", "below the padding"])
def test_the_lowest_id_wins_a_tie(gpt2, tmp_path, logit):
    tensors = write_model(tmp_path)
    tensors["ln_f.weight"][:] = 0
    tensors["ln_f.bias"][:] = 1
    tensors["wte.weight"][:] = logit
    tensors["wte.weight"][:70] -= 1
    write_tensors(tmp_path, tensors)
    assert gpt2.generate(tmp_path, PROMPT, 2) == [70, 70]


def test_an_empty_prompt_starts_a_new_document(gpt2, tiny_model):
    assert gpt2.generate(tiny_model, "", 20) == expected(tiny_model, END_OF_TEXT, 20)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 5, 8, 120])
def test_text_is_valid_utf8_wherever_it_stops(gpt2, tiny_model, count):
    peer = read_tokenizer(tiny_model)
    ids = peer.encode(PROMPT).ids + gpt2.generate(tiny_model, PROMPT, count)
    text = gpt2.output(tiny_model, "--prompt", PROMPT, "--tokens", count)
    assert text == peer.decode(ids, skip_special_tokens=False) + "\n"


def test_joins_characters_that_span_tokens(gpt2, real_model):
    peer = read_tokenizer(real_model)
    prompt = "你好 你好 你好 你好"
    ids = gpt2.generate(real_model, prompt, 12)
    assert "\ufffd" in peer.decode(ids[1:2])
    text = gpt2.output(real_model, "--prompt", prompt, "--tokens", 12)
    assert text == prompt + peer.decode(ids) + "\n"


def test_prints_only_ids_and_ends_with_the_rate(gpt2, tiny_model):
    result = gpt2.run("--ids", "--tokens=3", "--device", "CPU", f"--prompt={PROMPT}", tiny_model)
    assert re.fullmatch(r"\d+ \d+ \d+\n", result.stdout.decode())
    assert re.match(r"\d+\.\d tokens/s", result.stderr.decode().splitlines()[-1])
