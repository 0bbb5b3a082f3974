"""The gpt2 example's decoding in fp32, beside llama.cpp on the same weights and threads."""

import statistics

import llama
from measuring import BUILD, Row, Section, peak_memory, program

TOKENS, TURNS = 128, 3


def our_rate_and_memory() -> tuple[float, int]:
    """Tokens per second, and the peak resident bytes."""
    options = ["--prompt", "The", "--tokens", str(TOKENS)]
    done, peak = peak_memory([BUILD / "examples/gpt2", llama.MODEL, *options])
    return float(done.stderr.splitlines()[-1].split()[0]), peak


def read_rate() -> float:
    """Gigabytes per second."""
    return 1 / program("bandwidth")["read_ns_per_byte"]


def rows() -> Section:
    yield llama.peer()
    # In turns, so that a slow spell of the machine falls on all three.
    turns = [
        (*our_rate_and_memory(), read_rate(), *llama.rate_and_memory(TOKENS)) for _ in range(TURNS)
    ]
    ours, memory, limit, theirs, their_memory = map(statistics.median, zip(*turns, strict=True))
    yield Row.faster("GPT-2 decode, fp32", ours, "llama.cpp", theirs, 1.2, unit="tokens/s")

    # The converted file holds each weight once, and a token reads them all.
    rate = ours * llama.CONVERTED.stat().st_size / 1e9
    yield Row.faster("GPT-2 decode, weights read", rate, "memory read", limit, 0.85, unit="GB/s")
    yield Row.within("GPT-2 peak memory", memory, "llama.cpp", their_memory, unit="B")
