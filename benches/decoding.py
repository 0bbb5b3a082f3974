"""GPT-2 decode in fp32, beside llama.cpp on the same weights and threads."""

import json
import os
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from measuring import BUILD, Row, Unavailable, program, run
from safetensors.numpy import load_file

MODEL = BUILD / "models/gpt2"
LLAMA = BUILD / "tools/llama/bin/llama-bench"
TOKENS, RUNS = 128, 5

# llama.cpp's names for the parts of GPT-2's tensor names.
RENAMES = [
    ("h.", "blk."),
    ("attn.c_attn", "attn_qkv"),
    ("attn.c_proj", "attn_output"),
    ("mlp.c_fc", "ffn_up"),
    ("mlp.c_proj", "ffn_down"),
    ("ln_1", "attn_norm"),
    ("ln_2", "ffn_norm"),
    ("ln_f", "output_norm"),
    ("wte", "token_embd"),
    ("wpe", "position_embd"),
]


def write_gguf(path: Path) -> None:
    """Writes the model as llama.cpp wants it. A benchmark needs no tokenizer."""
    config = json.loads((MODEL / "config.json").read_text())
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    for name, values in load_file(MODEL / "model.safetensors").items():
        if name.endswith(".attn.bias"):
            continue  # The causal mask, not a weight.
        transposed = name.startswith("h.") and values.ndim == 2
        for old, new in RENAMES:
            name = name.replace(old, new)
        writer.add_tensor(name, np.ascontiguousarray(values.T if transposed else values))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(path)


def llama_rate(model: Path, threads: int) -> float:
    command = [str(LLAMA), "-m", str(model), "-t", str(threads), "-p", "0", "-n", str(TOKENS)]
    return float(json.loads(run([*command, "-r", "1", "-o", "json"]).stdout)[0]["avg_ts"])


def our_rate_and_memory() -> tuple[float, int]:
    """Tokens per second, and the peak resident bytes."""
    command = [str(BUILD / "examples/gpt2"), str(MODEL), "--prompt", "The", "--tokens", str(TOKENS)]
    # A child's peak starts at its parent's size, so a small process goes in between.
    log = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    *_, rate, kibibytes = log.stderr.splitlines()
    return float(rate.split()[0]), int(kibibytes) * 1024


def read_rate() -> float:
    """Gigabytes per second."""
    return 1 / program("bandwidth")["read_ns_per_byte"]


def rows() -> Iterator[Row]:
    if not LLAMA.exists():
        raise Unavailable("llama.cpp is not installed")
    run(["scripts/fetch-model.sh", "gpt2", MODEL])
    converted = MODEL / "model.gguf"
    if not converted.exists():
        write_gguf(converted)
    threads = int(os.environ.get("TGRT_THREADS") or 0) or len(os.sched_getaffinity(0))
    # In turns, so that a slow spell of the machine falls on all three.
    turns = [
        (*our_rate_and_memory(), read_rate(), llama_rate(converted, threads)) for _ in range(RUNS)
    ]
    ours, memory, limit, llama = (statistics.median(column) for column in zip(*turns, strict=True))
    yield Row.faster("GPT-2 decode, fp32", ours, "llama.cpp", llama, 1.2, unit="tokens/s")

    # The converted file holds each weight once, and a token reads them all.
    rate = ours * converted.stat().st_size / 1e9
    yield Row.faster("GPT-2 decode, weights read", rate, "memory read", limit, 0.85, unit="GB/s")
    size = (MODEL / "model.safetensors").stat().st_size
    yield Row.within("GPT-2 peak memory", memory, "model file", size, 1.25, unit="B")
