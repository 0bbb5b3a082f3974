"""Compares OpenCL C on the CPU device with the faster OpenCL runtime, and with C by hand."""

import portable_compile
from compile_time import find_clang
from measurement import Row, Section, show_goal, show_ratio
from peers import OPENCL
from portable_kernels import BY_HAND, OURS, faster_peer, mean_without_best, measure, runners
from portable_work import WORK

MEAN_TARGET, ROW_TARGET, BY_HAND_TARGET = 1.2, 0.8, 1.3


def summary(work: str, ratio: float, target: float) -> Row:
    goal = show_goal(f"≥ {target:g}×", ratio >= target)
    return Row(work, "", "the faster runtime", f"{show_ratio(ratio)} as fast", goal)


def rows() -> Section:
    find_clang()
    yield from (runtime.peer for runtime in OPENCL)
    ratios, by_hand = {}, []
    with runners(OPENCL) as sides:
        for title, make in WORK.values():
            times, _ = measure(make(), sides)
            ours, (peer, theirs) = times[OURS], faster_peer(times)
            ratios[title] = theirs / ours
            yield Row.faster(f"OpenCL C: {title}", ours, peer, theirs, ROW_TARGET)
            if BY_HAND in times:
                work = f"OpenCL C against C: {title}"
                by_hand.append(Row.within(work, ours, BY_HAND, times[BY_HAND], BY_HAND_TARGET))
    mean, worst = mean_without_best(list(ratios.values())), min(ratios, key=ratios.__getitem__)
    yield summary("OpenCL C, geometric mean without the two best", mean, MEAN_TARGET)
    yield summary(f"OpenCL C, the worst kernel ({worst})", ratios[worst], ROW_TARGET)
    yield from by_hand
    yield from portable_compile.rows()
