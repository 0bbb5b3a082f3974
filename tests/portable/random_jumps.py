"""Seeded kernels whose lanes jump between blocks at random, and a model of them.

Some blocks record a ballot. A kernel with an odd seed also jumps back, which makes loops with
several entries. A lane ends by returning, or by a sum over all the lanes that did not return.
"""

import random

import numpy as np

MOST_BLOCKS = 9
FUEL = 12


def blocks_of(seed):
    """Whether each block has a ballot, and its targets. Two more blocks sum and return."""
    rng = random.Random(seed)
    count = rng.randint(3, MOST_BLOCKS)

    def target(block):
        first = 0 if seed % 2 and rng.random() < 0.4 else block + 1
        return rng.randint(first, count + (rng.random() < 0.2))

    return [
        (rng.random() < 0.6, [target(block) for _ in range(rng.choice([1, 2, 2, 4]))])
        for block in range(count)
    ]


def source(seed):
    blocks = blocks_of(seed)
    lines = [f"kernel REQUIRED void k{seed}(global uint *cells, global ulong *ballots) {{"]
    lines.append(f"size_t i = get_global_id(0); uint x = cells[i], fuel = {FUEL};")
    for block, (has_ballot, targets) in enumerate(blocks):
        lines.append(f"at{block}: x = x * 1664525u + 1013904223u;")
        if has_ballot:
            lines.append(
                f"ballots[i * {MOST_BLOCKS} + {block}] = as_ulong2(sub_group_ballot(1)).x;"
            )
        cases = [f"case {value}: goto at{to};" for value, to in enumerate(targets)]
        lines.append(f"if (!--fuel) goto at{len(blocks)};")
        lines.append(f"switch ((x >> 20) % {len(targets)}) {{ {' '.join(cases)} }}")
    lines.append(f"at{len(blocks)}: cells[i] = sub_group_non_uniform_reduce_add(x);")
    return "\n".join([*lines, f"at{len(blocks) + 1}: return;", "}\n"])


def model(seed, cells):
    """One sub-group's cells after the kernel, and whether each lane reaches each ballot."""
    blocks = blocks_of(seed)
    reaches, summed = np.zeros((len(cells), MOST_BLOCKS), bool), {}
    for lane, x in enumerate(cells.tolist()):
        block, fuel = 0, FUEL
        while block < len(blocks):
            reaches[lane, block], targets = blocks[block]
            x, fuel = (x * 1664525 + 1013904223) % 2**32, fuel - 1
            block = targets[(x >> 20) % len(targets)] if fuel else len(blocks)
        if block == len(blocks):
            summed[lane] = x
    cells = cells.copy()
    cells[list(summed)] = sum(summed.values()) % 2**32
    return cells, reaches
