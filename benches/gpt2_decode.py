"""Compares the gpt2 example's fp32 decoding with llama.cpp's, on the same weights and threads."""

import statistics

import llama
from measurement import BUILD, Row, Section, peak_memory, read_rate

TOKENS, TURNS = 128, 3


def our_rate_and_memory() -> tuple[float, int]:
    """Returns tokens per second and peak resident bytes."""
    options = ["--prompt", "The", "--tokens", str(TOKENS)]
    done, peak = peak_memory([BUILD / "examples/gpt2", llama.MODEL, *options])
    return float(done.stderr.splitlines()[-1].split()[0]), peak


def rows() -> Section:
    yield llama.peer()
    # Alternate the three measurements, so that a temporary slowdown affects them equally.
    turns = [
        (*our_rate_and_memory(), read_rate(), *llama.rate_and_memory(TOKENS)) for _ in range(TURNS)
    ]
    ours, memory, limit, theirs, their_memory = map(statistics.median, zip(*turns, strict=True))
    yield Row.faster("GPT-2 decode, fp32", ours, "llama.cpp", theirs, 1.2, unit="tokens/s")

    # Decoding a token reads every weight once, and the converted file holds each weight once.
    rate = ours * llama.CONVERTED.stat().st_size / 1e9
    yield Row.faster("GPT-2 decode, weights read", rate, "memory read", limit, 0.85, unit="GB/s")
    yield Row.within("GPT-2 peak memory", memory, "llama.cpp", their_memory, unit="B")
