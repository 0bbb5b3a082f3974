"""Times OpenCL C kernels on libtgrt, the OpenCL runtimes and hand-vectorised C, and checks them.

The sides take turns, so that a temporary slowdown of the machine affects all of them. Run this
file to try some kernels without the rest of `make bench`.
"""

import argparse
import contextlib
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from measurement import show, show_ratio
from peers import OPENCL, OpenCL
from portable_runner import Runner
from portable_work import WORK, Work, by_hand

OURS, BY_HAND = "libtgrt", "C by hand"
# In turns of 10 ms, the runtimes often run all their threads on one core.
TURNS, TURN_NS = 7, 50e6


@contextlib.contextmanager
def runners(peers: Sequence[OpenCL]) -> Iterator[list[Runner]]:
    sides = [(OURS, None), (BY_HAND, None), *((peer.name, peer) for peer in peers)]
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Runner(*side)) for side in sides]


def measure(
    work: Work, sides: list[Runner], flags: Sequence[str] = (), turns: int = TURNS
) -> tuple[dict[str, float], str]:
    """Returns each side's median nanoseconds, and libtgrt's remark. Only libtgrt gets `flags`."""
    ours = replace(work.launch, options=(*work.launch.options, *flags))
    special = {OURS: ours, BY_HAND: by_hand(work.launch)}
    counts, remarks = {}, {}
    for side in sides:
        if launch := special.get(side.name, work.launch):
            remarks[side.name], _ = side.call("load", launch)
            side.time(1)
            work.check(side.name, side.call("output", work.expected.nbytes)[0])
            counts[side] = max(1, int(TURN_NS / side.time(1)))
    times: dict[str, list[float]] = {side.name: [] for side in counts}
    for _ in range(turns):
        for side, launches in counts.items():
            # Lets the last side's spinning threads go to sleep.
            time.sleep(0.005)
            times[side.name].append(side.time(launches))
    return {name: statistics.median(taken) for name, taken in times.items()}, remarks[OURS]


def faster_peer(times: dict[str, float]) -> tuple[str, float]:
    peers = {peer.name: times[peer.name] for peer in OPENCL if peer.name in times}
    return min(peers.items(), key=lambda pair: pair[1])


def mean_without_best(ratios: Sequence[float]) -> float:
    """The geometric mean of all but the two largest, so that no outlier decides it."""
    return statistics.geometric_mean(sorted(ratios)[:-2])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Kernels: {', '.join(WORK)}")
    parser.add_argument("names", nargs="*", metavar="KERNEL", help="the default is all")
    parser.add_argument("--alone", action="store_true", help="leave out the OpenCL runtimes")
    parser.add_argument("--flag", action="append", default=[], help="a flag for libtgrt only")
    parser.add_argument("--turns", type=int, default=TURNS)
    parser.add_argument("--source", action="store_true", help="only print the source and grid")
    chosen = parser.parse_args()
    if unknown := set(chosen.names) - set(WORK):
        parser.error(f"there is no kernel {min(unknown)!r}; --help lists them")
    works = ((name, WORK[name][1]()) for name in chosen.names or WORK)
    if chosen.source:
        for _, work in works:
            it = work.launch
            print(f"// {it.entry}: items {it.items}, local {it.local}, options", *it.options)
            print(it.source)
        return 0
    ratios, failed = [], False
    for name, work in works:
        try:
            with runners([] if chosen.alone else OPENCL) as sides:
                times, remark = measure(work, sides, chosen.flag, chosen.turns)
        except RuntimeError as error:
            print(f"{name:20}failed: {error}", flush=True)
            failed = True
            continue
        cells = [f"{side} {show(taken, 'ns'):8}" for side, taken in times.items()]
        if not chosen.alone:
            ratios.append(faster_peer(times)[1] / times[OURS])
            cells.insert(0, f"{show_ratio(ratios[-1]):7}")
        print(f"{name:19}", *cells, remark, flush=True)
    if len(ratios) > 2:
        print(f"Without the two best: {show_ratio(mean_without_best(ratios))}")
    return failed


if __name__ == "__main__":
    sys.exit(main())
