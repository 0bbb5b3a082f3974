"""Runs llama.cpp, built for this machine, on GPT-2's weights in fp32."""

import functools
import json
from pathlib import Path

import gguf
import numpy as np
from measurement import BUILD, THREADS, Peer, Unavailable, peak_memory, run
from peers import SAMPLER, TOOLS, fair_peer
from safetensors.numpy import load_file

MODEL = BUILD / "models/gpt2"
CONVERTED = MODEL / "model.gguf"
PREFIX = TOOLS / "llama-native"
BENCH = PREFIX / "build/bin/llama-bench"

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
    """Converts the model to GGUF. The benchmark needs no tokenizer, so it has none."""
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


def command(prompt: int, tokens: int) -> list[str | Path]:
    """Returns the command that reads `prompt` tokens, generates `tokens` more, and prints JSON."""
    options = f"-t {THREADS} -p 0 -n 0 -pg {prompt},{tokens} -r 1 -o json"
    return [BENCH, "-m", CONVERTED, *options.split()]


def version() -> str:
    """Raises `Unavailable` if llama-bench is not built."""
    if not BENCH.exists():
        raise Unavailable("llama.cpp is not built")
    return f"of llama-cpp-python {(PREFIX / 'source/installed').read_text().strip()}"


@functools.cache
def peer() -> Peer:
    """Checks that llama.cpp is a fair peer. Fetches and converts the model if necessary."""
    built = version()
    run(["scripts/fetch-model.sh", "gpt2", MODEL])
    if not CONVERTED.exists():
        write_gguf(CONVERTED)
    done = run(command(0, 64), LD_PRELOAD=str(SAMPLER.resolve()))
    return fair_peer("llama.cpp", built, json.loads(done.stdout)[0]["n_threads"], done.stderr)


def rate_and_memory(tokens: int) -> tuple[float, int]:
    """Returns tokens per second and peak resident bytes."""
    done, peak = peak_memory(command(0, tokens))
    return float(json.loads(done.stdout)[0]["avg_ts"]), peak
