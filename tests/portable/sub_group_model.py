"""What each sub-group and work-group function returns, for a sub-group of any size.

Each table maps an expression of kernels/sub_group_calls.cl to a function of an `Item`. The function
returns None where the specification leaves the result open.
"""

import itertools
from dataclasses import dataclass

import numpy as np

UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.fmin, "max": np.fmax}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
SPANS = ["reduce", "scan_inclusive", "scan_exclusive"]


@dataclass
class Item:
    lane: int
    most: int
    # The `x` of each active lane of the sub-group.
    active: dict
    # The work-item's linear local id, the `x` of its whole group, and the group's shape.
    index: int
    group: np.ndarray
    shape: tuple
    # The number of work-items in a group that is not partial.
    enqueued: int

    def values(self, span):
        """The values of the active lanes that a reduction or a scan covers."""
        covers = {
            "reduce": lambda lane: True,
            "scan_inclusive": lambda lane: lane <= self.lane,
            "scan_exclusive": lambda lane: lane < self.lane,
            "cluster": lambda lane: lane // self.cluster == self.lane // self.cluster,
        }[span]
        return np.array([x for lane, x in self.active.items() if covers(lane)], self.group.dtype)

    def group_values(self, span):
        return self.group[
            : {"scan_inclusive": self.index + 1, "scan_exclusive": self.index}.get(span)
        ]

    @property
    def cluster(self):
        return min(4, self.most)

    @property
    def voters(self):
        return [lane for lane, x in self.active.items() if x > 0]


def bits(lanes):
    return sum(1 << lane for lane in lanes)


def combine(op, values):
    if op.startswith("logical_"):
        return getattr(np, op).reduce(values > 0)
    if len(values) == 0 and op in ("min", "max"):
        if values.dtype.kind == "f":
            return np.inf if op == "min" else -np.inf
        return np.iinfo(values.dtype).max if op == "min" else np.iinfo(values.dtype).min
    return (UFUNCS | BITWISE)[op].reduce(values, dtype=values.dtype)


def folds(call, ops, spans=SPANS, values=Item.values):
    """`call` is a format with the fields `span`, `op` and `x`."""
    table = {}
    for span, op in itertools.product(spans, ops):
        is_logical = op.startswith("logical_")
        text = "!!" * is_logical + call.format(span=span, op=op, x="p" if is_logical else "x")
        table[text] = lambda it, span=span, op=op: combine(op, values(it, span))
    return table


def uniform(ops):
    return folds("sub_group_{span}_{op}(x)", ops)


def non_uniform(ops):
    clustered = "sub_group_clustered_reduce_{op}({x}, CLUSTER)"
    return folds("sub_group_non_uniform_{span}_{op}({x})", ops) | folds(clustered, ops, ["cluster"])


def work_group(ops):
    return folds("work_group_{span}_{op}(x)", ops, values=Item.group_values)


IDS = {
    "lane": lambda it: it.lane,
    "get_sub_group_id()": lambda it: it.index // it.most,
    "get_sub_group_size()": lambda it: len(it.active),
    "get_num_sub_groups()": lambda it: -(-len(it.group) // it.most),
}

VOTES = {
    "!!sub_group_all(p)": lambda it: len(it.voters) == len(it.active),
    "!!sub_group_all(p | 4)": lambda it: True,
    "!!sub_group_any(p)": lambda it: bool(it.voters),
    "!!sub_group_any(lane == 5)": lambda it: 5 in it.active,
}

BROADCASTS = {
    "sub_group_broadcast(x, get_sub_group_size() - 1)": lambda it: it.active[max(it.active)],
    "sub_group_broadcast((VECTOR)(0, x, 1), 0).y": lambda it: it.active[0],
}

# These need T to be float.
NANS = {
    "sub_group_reduce_min(lane == 0 ? NAN : x)": lambda it: min(
        it.values("reduce")[1:], default=None
    ),
    "sub_group_reduce_max(lane % 2 ? NAN : x)": lambda it: max(it.values("reduce")[::2]),
}

ROTATIONS = {
    "sub_group_rotate(x, -3)": lambda it: it.active.get((it.lane - 3) % it.most),
    "sub_group_clustered_rotate(x, 1, CLUSTER)": lambda it: it.active.get(
        it.lane - it.lane % it.cluster + (it.lane + 1) % it.cluster
    ),
}

SHUFFLES = {
    "sub_group_shuffle(x, (lane * 5 + 3) % most)": lambda it: it.active.get(
        (it.lane * 5 + 3) % it.most
    ),
    "sub_group_shuffle_xor(x, most / 2)": lambda it: it.active.get(it.lane ^ it.most // 2),
    "sub_group_shuffle_up(x, 2)": lambda it: it.active.get(it.lane - 2),
    "sub_group_shuffle_down(x, lane % 3)": lambda it: it.active.get(it.lane + it.lane % 3),
    "sub_group_broadcast_first(x)": lambda it: it.active[min(it.active)],
    "sub_group_non_uniform_broadcast(x, most / 2)": lambda it: it.active.get(it.most // 2),
    "!!sub_group_non_uniform_all_equal(x)": lambda it: len(set(it.active.values())) == 1,
}

# These need T to be ulong.
BALLOTS = {
    "!!sub_group_elect()": lambda it: it.lane == min(it.active),
    "!!sub_group_non_uniform_all(lane != 1)": lambda it: 1 not in it.active,
    "!!sub_group_non_uniform_any(lane == 2)": lambda it: 2 in it.active,
    "WIDE(sub_group_ballot(p))": lambda it: bits(it.voters),
    "!!sub_group_inverse_ballot((uint4)0x24924924)": lambda it: it.lane % 32 % 3 == 2,
    "!!sub_group_ballot_bit_extract(sub_group_ballot(p), most - 1 - lane)": lambda it: (
        it.most - 1 - it.lane in it.voters
    ),
    "sub_group_ballot_bit_count(sub_group_ballot(p))": lambda it: len(it.voters),
    "sub_group_ballot_inclusive_scan(sub_group_ballot(p))": lambda it: sum(
        lane <= it.lane for lane in it.voters
    ),
    "sub_group_ballot_exclusive_scan(sub_group_ballot(p))": lambda it: sum(
        lane < it.lane for lane in it.voters
    ),
    "sub_group_ballot_find_lsb(sub_group_ballot(p))": lambda it: min(it.voters, default=None),
    "sub_group_ballot_find_msb(sub_group_ballot(p))": lambda it: max(it.voters, default=None),
    "sub_group_ballot_bit_count((uint4)~0u)": lambda it: it.most,
    "sub_group_ballot_find_msb((uint4)~0u)": lambda it: it.most - 1,
    "WIDE(get_sub_group_eq_mask())": lambda it: 1 << it.lane,
    "WIDE(get_sub_group_lt_mask())": lambda it: bits(range(it.lane)),
    "WIDE(get_sub_group_le_mask())": lambda it: bits(range(it.lane + 1)),
    "WIDE(get_sub_group_gt_mask())": lambda it: bits(range(it.lane + 1, it.most)),
    "WIDE(get_sub_group_ge_mask())": lambda it: bits(range(it.lane, it.most)),
}

GROUP_VOTES = {
    "!!work_group_all(p)": lambda it: all(it.group > 0),
    "!!work_group_all(p | 4)": lambda it: True,
    "!!work_group_any(get_local_id(0) == 40)": lambda it: it.shape[0] > 40,
    "!!work_group_any(0)": lambda it: False,
    "work_group_broadcast(x, get_local_size(0) - 1, get_local_size(1) / 2, 0)": (
        lambda it: it.group.reshape(it.shape[::-1])[0, it.shape[1] // 2, -1]
    ),
    "work_group_broadcast(x, 0, 0, get_local_size(2) - 1)": lambda it: it.group[
        -it.shape[0] * it.shape[1]
    ],
    "work_group_broadcast(x, 0)": lambda it: it.group[0] if it.shape[1:] == (1, 1) else None,
}


def items(values, is_active, local, most):
    """Yields the flat position and the `Item` of each active work-item of a grid. The arrays' axes
    are z, y and x, and the last groups along each may be partial."""
    places = np.arange(values.size).reshape(values.shape)
    starts = (range(0, size, step) for size, step in zip(values.shape, local[::-1], strict=True))
    for z, y, x in itertools.product(*starts):
        block = places[z : z + local[2], y : y + local[1], x : x + local[0]]
        members, group = block.ravel(), values.ravel()[block.ravel()]
        for first in range(0, len(members), most):
            lanes = np.flatnonzero(is_active.ravel()[members[first : first + most]]).tolist()
            active = {lane: group[first + lane] for lane in lanes}
            for lane in lanes:
                index = first + lane
                shape, enqueued = block.shape[::-1], int(np.prod(local))
                yield members[index], Item(lane, most, active, index, group, shape, enqueued)
