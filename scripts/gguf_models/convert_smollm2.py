"""Converts SmolLM2 from Hugging Face's files to GGUF in F16, with its tokenizer and chat template.

usage: convert_smollm2.py FOLDER OUT.gguf
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from model_file import Shape, writing
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# llama.cpp's names for the parts of the tensors' names.
RENAMES = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
]


def read_shape(path: Path) -> Shape:
    config = json.loads(path.read_text())
    return Shape(
        "llama",
        layers=config["num_hidden_layers"],
        width=config["hidden_size"],
        hidden=config["intermediate_size"],
        heads=config["num_attention_heads"],
        kv_heads=config["num_key_value_heads"],
        head_size=config["hidden_size"] // config["num_attention_heads"],
        vocabulary=config["vocab_size"],
        context=config["max_position_embeddings"],
        rope_base=config["rope_theta"],
        epsilon=config["rms_norm_eps"],
    )


def read_tensors(path: Path) -> Iterator[tuple[str, Floats]]:
    """Reads a safetensors file of BF16, a type that the package's NumPy loader lacks."""
    data = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{path}: {name} is {entry['dtype']}, and only BF16 is converted")
        first, last = entry["data_offsets"]
        halves = np.frombuffer(data[start + first : start + last], "<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def pair_rotated_rows(weight: Floats, head_size: int) -> Floats:
    """Hugging Face rotates row i of a head with row i + head_size / 2, and llama.cpp with i + 1."""
    rows = np.arange(len(weight)).reshape(-1, 2, head_size // 2)
    return weight[rows.transpose(0, 2, 1).ravel()]


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    config = json.loads((folder / "tokenizer_config.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(ids[config["bos_token"]])
    writer.add_eos_token_id(ids[config["eos_token"]])
    writer.add_unk_token_id(ids[config["unk_token"]])
    writer.add_pad_token_id(ids[config["pad_token"]])
    writer.add_add_bos_token(False)
    writer.add_add_space_prefix(config["add_prefix_space"])
    writer.add_chat_template(config["chat_template"])


def convert(folder: Path, out: Path) -> None:
    shape = read_shape(folder / "config.json")
    with writing(out, shape, gguf.LlamaFileType.MOSTLY_F16) as writer:
        writer.add_name("SmolLM2")
        add_tokenizer(writer, folder)
        for name, values in read_tensors(folder / "model.safetensors"):
            for old, new in RENAMES:
                name = name.replace(old, new)
            if name.endswith(("attn_q.weight", "attn_k.weight")):
                values = pair_rotated_rows(values, shape.head_size)
            writer.add_tensor(name, values.astype(np.float16) if values.ndim == 2 else values)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
