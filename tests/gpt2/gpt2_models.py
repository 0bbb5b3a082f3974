"""Writes small model folders, and reads any folder with the `tokenizers` package."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer

END_OF_TEXT = "<|endoftext|>"
MERGES = ["Ġ t", "h e", "Ġt he", "# #", "Ã ©", "l l", "he ll", "hell o", '" \\', "Ċ Ċ"]


def byte_spellings() -> list[str]:
    """The character that stands for each byte in the tokenizer's files."""
    printable = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    spare = iter(range(256, 512))
    return [chr(byte if byte in printable else next(spare)) for byte in range(256)]


def write_tokenizer(folder: Path, merges: list[str]) -> int:
    """Returns the number of tokens. A byte's id is its value."""
    tokens = [*byte_spellings(), *(merge.replace(" ", "") for merge in merges), END_OF_TEXT]
    vocab = json.dumps({token: index for index, token in enumerate(tokens)}, ensure_ascii=False)
    (folder / "vocab.json").write_text(vocab, encoding="utf-8")
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges, ""]), encoding="utf-8")
    return len(tokens)


def write_model(folder: Path, width=39, heads=3, hidden=101, layers=3, context=131, epsilon=1e-5):
    """Writes a random model and returns its tensors. No default size fills a vector or panel."""
    vocab = write_tokenizer(folder, MERGES)
    random = np.random.default_rng(width)
    tensors = {
        "wte.weight": random.normal(0, 0.3, (vocab, width)),
        "wpe.weight": random.normal(0, 1, (context, width)),
    }

    def add_norm(name):
        tensors[f"{name}.weight"] = random.normal(1, 0.3, width)
        tensors[f"{name}.bias"] = random.normal(0, 0.1, width)

    def add_linear(name, inputs, outputs):
        # Large weights outweigh the input token, which would otherwise always predict itself.
        tensors[f"{name}.weight"] = random.normal(0, 2 / inputs**0.5, (inputs, outputs))
        tensors[f"{name}.bias"] = random.normal(0, 0.1, outputs)

    for layer in range(layers):
        add_norm(f"h.{layer}.ln_1")
        add_linear(f"h.{layer}.attn.c_attn", width, 3 * width)
        add_linear(f"h.{layer}.attn.c_proj", width, width)
        add_norm(f"h.{layer}.ln_2")
        add_linear(f"h.{layer}.mlp.c_fc", width, hidden)
        add_linear(f"h.{layer}.mlp.c_proj", hidden, width)
    add_norm("ln_f")

    config = {
        "activation_function": "gelu_new",
        "architectures": ["GPT2LMHeadModel"],
        "layer_norm_epsilon": epsilon,
        "n_embd": width,
        "n_head": heads,
        "n_inner": None,
        "n_layer": layers,
        "task_specific_params": {"text-generation": {"do_sample": True, "n_head": 1}},
    }
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    tensors = {name: value.astype(np.float32) for name, value in tensors.items()}
    write_tensors(folder, tensors)
    return tensors


def write_tensors(folder: Path, tensors) -> None:
    save_file(tensors, str(folder / "model.safetensors"))


def read_tokenizer(folder: Path):
    """Sets up the `tokenizers` package as GPT-2's tokenizer.json does."""
    vocab = json.loads((folder / "vocab.json").read_text(encoding="utf-8"))
    merges = (folder / "merges.txt").read_text(encoding="utf-8").splitlines()[1:]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    marker = {"id": vocab[END_OF_TEXT], "content": END_OF_TEXT, "special": True}
    marker |= {"single_word": False, "lstrip": False, "rstrip": False, "normalized": True}
    description = {
        "version": "1.0",
        "added_tokens": [marker],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    }
    tokenizer = Tokenizer.from_str(json.dumps(description))
    # From version 1.0 on, encoding needs this step.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
