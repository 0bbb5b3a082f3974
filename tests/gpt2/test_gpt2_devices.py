"""The example's tokens against the NumPy reference, on each device other than the CPU."""

from pathlib import Path

import pytest
from gpt2_models import read_tokenizer, write_model, write_tensors
from gpt2_reference import Reference

SETTINGS = {
    "TGRT_CL_PLATFORM": "portable",
    "TGRT_CUDA_LIB": str(Path(__file__).parents[2] / "build/sim/libcuda.so.1"),
}


@pytest.fixture
def generate(gpt2, skip_or_fail):
    def on_device(device, folder, prompt, count):
        request = "--prompt", prompt, "--tokens", count, "--ids", "--device", device
        result = gpt2.run(folder, *request, env=SETTINGS)
        if f"cannot open {device}" in result.stderr.decode():
            skip_or_fail(result.stderr.decode())
        assert result.returncode == 0, result.stderr.decode()
        return [int(word) for word in result.stdout.split()]

    return on_device


def expected(folder, prompt, count):
    return Reference(folder).generate(read_tokenizer(folder).encode(prompt).ids, count)


@pytest.mark.parametrize("device", ["LLVM", "CL"])
def test_a_model_and_a_prompt_larger_than_a_group_match_numpy(generate, tmp_path, device):
    write_model(tmp_path, width=150, heads=2, hidden=531, layers=2, context=200)
    prompt = "0123456789" * 11
    ids = generate(device, tmp_path, prompt, 60)
    assert ids == expected(tmp_path, prompt, 60)
    assert len(set(ids)) > 10, "a model that repeats itself tests little"


@pytest.mark.parametrize("device", ["CUDA", "DSP:SIM"])
def test_a_tiny_model_matches_numpy_in_simulation(generate, tmp_path, device):
    write_model(tmp_path, layers=2)
    ids = generate(device, tmp_path, "abc", 6)
    assert ids == expected(tmp_path, "abc", 6)
    assert len(set(ids)) > 2, "a model that repeats itself tests little"


def test_real_weights_match_numpy(generate, real_model):
    ids = generate("LLVM", real_model, "Hello, my name is", 8)
    sequence = read_tokenizer(real_model).encode("Hello, my name is").ids + ids
    assert ids == Reference(real_model).choices(sequence[:-1], 8)


def test_the_lowest_id_wins_a_tie(generate, tmp_path):
    tensors = write_model(tmp_path)
    tensors["ln_f.weight"][:] = 0
    tensors["ln_f.bias"][:] = 1
    tensors["wte.weight"][:] = -1
    tensors["wte.weight"][:70] -= 1
    write_tensors(tmp_path, tensors)
    assert generate("LLVM", tmp_path, "abc", 2) == [70, 70]


def test_weights_that_are_not_numbers_are_an_error(generate, tmp_path):
    tensors = write_model(tmp_path)
    tensors["ln_f.bias"][0] = float("nan")
    write_tensors(tmp_path, tensors)
    with pytest.raises(AssertionError, match="the logits are not numbers"):
        generate("LLVM", tmp_path, "abc", 2)
