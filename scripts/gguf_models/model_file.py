"""Writes a decoder-only transformer as a GGUF file, which is llama.cpp's format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import gguf


@dataclass(frozen=True)
class Shape:
    """A model's hyperparameters. `architecture` is llama.cpp's name for it."""

    architecture: str
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    rope_base: float = 10000
    epsilon: float = 1e-5


@contextmanager
def writing(path: Path, shape: Shape, file_type: int) -> Iterator[gguf.GGUFWriter]:
    """Yields a writer for the tokenizer and the tensors. `path` appears once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, shape.architecture)
    writer.add_file_type(file_type)
    writer.add_block_count(shape.layers)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_key_length(shape.head_size)
    writer.add_value_length(shape.head_size)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_context_length(shape.context)
    if shape.architecture == "gpt2":
        writer.add_layer_norm_eps(shape.epsilon)
    else:
        writer.add_layer_norm_rms_eps(shape.epsilon)
        writer.add_rope_freq_base(shape.rope_base)
        writer.add_rope_dimension_count(shape.head_size)
    yield writer
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(path)
