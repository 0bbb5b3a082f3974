"""Writes a GGUF model with seeded random weights and no tokenizer.

usage: seeded.py large|llama|qwen2|qwen3|gpt2 OUT.gguf

`large` has Llama-3.2-1B's shapes, in Q4_K_M, for benchmarks. The others are tiny F16 models for
tests.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np
from model_file import Shape, writing
from numpy.typing import NDArray

Q4_K, Q6_K = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q6_K
TINY = Shape(
    "llama",
    layers=2,
    width=256,
    hidden=512,
    heads=4,
    kv_heads=2,
    head_size=64,
    vocabulary=1000,
    context=2048,
)
SHAPES = {
    "large": Shape(
        "llama",
        layers=16,
        width=2048,
        hidden=8192,
        heads=32,
        kv_heads=8,
        head_size=64,
        vocabulary=128256,
        context=131072,
        rope_base=500000,
    ),
    "llama": TINY,
    "qwen2": replace(TINY, architecture="qwen2", kv_heads=1),
    "qwen3": replace(TINY, architecture="qwen3", head_size=128),
    "gpt2": replace(TINY, architecture="gpt2", kv_heads=4),
}

Sizes = dict[str, tuple[int, ...]]


def layer_weights(shape: Shape) -> Sizes:
    width, hidden = shape.width, shape.hidden
    queries, keys = shape.heads * shape.head_size, shape.kv_heads * shape.head_size
    sizes: Sizes = {"attn_norm": (width,)}
    if shape.architecture == "gpt2":
        sizes["attn_qkv"] = (queries + 2 * keys, width)
    else:
        sizes |= {"attn_q": (queries, width), "attn_k": (keys, width), "attn_v": (keys, width)}
        sizes["ffn_gate"] = (hidden, width)
    if shape.architecture == "qwen3":
        sizes |= {"attn_q_norm": (shape.head_size,), "attn_k_norm": (shape.head_size,)}
    sizes |= {"attn_output": (width, queries), "ffn_norm": (width,)}
    return sizes | {"ffn_up": (hidden, width), "ffn_down": (width, hidden)}


def tensors(shape: Shape) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yields each tensor's name and size, with the rows first."""
    weights: Sizes = {"token_embd": (shape.vocabulary, shape.width), "output_norm": (shape.width,)}
    if shape.architecture == "gpt2":
        weights["position_embd"] = (shape.context, shape.width)
    for layer in range(shape.layers):
        weights |= {f"blk.{layer}.{name}": size for name, size in layer_weights(shape).items()}
    for name, size in weights.items():
        yield f"{name}.weight", size
        if (shape.architecture == "gpt2" and not name.endswith("embd")) or (
            shape.architecture == "qwen2" and name.endswith(("attn_q", "attn_k", "attn_v"))
        ):
            yield f"{name}.bias", size[:1]


def q4_k_m_type(name: str) -> gguf.GGMLQuantizationType:
    """The type that llama-quantize gives a matrix of a Llama with 16 layers and a tied output."""
    wider = {
        f"blk.{layer}.{matrix}.weight"
        for layer in (0, 1, 4, 7, 10, 13, 14, 15)
        for matrix in ("attn_v", "ffn_down")
    }
    return Q6_K if name in {"token_embd.weight", *wider} else Q4_K


def random_blocks(
    random: np.random.Generator, size: tuple[int, ...], kind: gguf.GGMLQuantizationType
) -> NDArray[np.uint8]:
    """Returns blocks whose values have a mean near 0 and a variance near 1 / columns.

    Drawing the blocks' bytes takes seconds, where quantising a billion values takes minutes.
    """
    (rows, columns), (values, block_bytes) = size, gguf.GGML_QUANT_SIZES[kind]
    words = random.bit_generator.random_raw(rows * columns // values * block_bytes // 8)
    blocks: NDArray[np.uint8] = words.view(np.uint8).reshape(-1, block_bytes)
    halves, deviation = blocks.view(np.float16), columns**-0.5
    # Each divisor is the deviation of a random block whose scale is 1.
    if kind == Q6_K:
        halves[:, -1] = deviation / 1370
    else:
        halves[:, :2] = deviation / 168, 7.5 * deviation / 168
        # Each sub-block's 6-bit minimum equals its 6-bit scale, which centres its values on 0.
        blocks[:, 8:12] = blocks[:, 4:8]
        blocks[:, 12:16] = (blocks[:, 12:16] & 15) * 17
    return blocks.reshape(rows, -1)


def generate(model: str, out: Path) -> None:
    shape, quantised, random = SHAPES[model], model == "large", np.random.default_rng(1)
    file_type = gguf.LlamaFileType.MOSTLY_Q4_K_M if quantised else gguf.LlamaFileType.MOSTLY_F16
    with writing(out, shape, file_type) as writer:
        writer.add_tokenizer_model("none")
        for name, size in tensors(shape):
            if len(size) == 1:
                mean = 0 if name.endswith("bias") else 1
                writer.add_tensor(name, random.normal(mean, 0.2, size).astype(np.float32))
            elif quantised:
                kind = q4_k_m_type(name)
                writer.add_tensor(name, random_blocks(random, size, kind), raw_dtype=kind)
            else:
                writer.add_tensor(name, random.normal(0, size[1] ** -0.5, size).astype(np.float16))


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in SHAPES:
        sys.exit(__doc__)
    generate(sys.argv[1], Path(sys.argv[2]))
