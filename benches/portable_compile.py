"""Times OpenCL C from source to first result with every cache empty, against the OpenCL runtimes.

A time includes the first launch, because PoCL generates its code then.
"""

import contextlib
import statistics
import tempfile
from collections.abc import Iterator

import numpy as np
import portable_work
from compile_time import KERNELS
from measurement import Row, Section, Unavailable
from peers import OPENCL, POCL, TOOLS, OpenCL
from portable_kernels import OURS, faster_peer
from portable_launch import Launch
from portable_runner import Runner
from portable_work import Work

HASHCAT = TOOLS / "hashcat/usr/share/hashcat/OpenCL"
PEER_LIMIT_S = 10
# Eight lines with two barriers, a branch and a loop. `staged` has its result in NumPy.
STAGE = """\
    cells[me] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me % {period} == 0)
        value ^= cells[(me + {stage}) % 64];
    for (uint i = 0; i < rounds; i++)
        value = value * 31 + cells[(me + i) % 64];
    barrier(CLK_LOCAL_MEM_FENCE);
    value += {stage};
"""


def staged(lines: int) -> Work:
    """One kernel of about that many lines."""
    source = "kernel void staged(global uint *out, uint rounds) {\n"
    source += "    local uint cells[64];\n    uint me = get_local_id(0), value = me;\n"
    value = me = np.arange(64, dtype="u4")
    for stage in range(lines // 8):
        period, cells = 2 + stage % 5, value
        source += STAGE.format(stage=stage, period=period)
        value = np.where(me % period, value, value ^ np.roll(cells, -stage))
        value = (value * 31 + cells) * 31 + np.roll(cells, -1) + stage
    source += "    out[me] = value;\n}\n"
    return Work(Launch(source, "staged", [bytes(value.nbytes), 2], (64,), (64,)), value)


def cold_time(work: Work, peer: OpenCL | None, limit_s: float | None = None) -> float:
    """Nanoseconds in a new process whose device is already open."""
    with tempfile.TemporaryDirectory() as cache:
        caches = dict.fromkeys(["TGRT_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME"], cache)
        with Runner(peer.name if peer else OURS, peer, **caches) as runner:
            taken = runner.call("load", work.launch, limit_s)[1] + runner.call("run", 1, limit_s)[1]
            work.check(runner.name, runner.call("output", work.expected.nbytes)[0])
    return taken


def cold_row(title: str, work: Work) -> Row:
    sides = {OURS: None} | {peer.name: peer for peer in OPENCL}
    turns = [{name: cold_time(work, peer) for name, peer in sides.items()} for _ in range(5)]
    times = {name: statistics.median(turn[name] for turn in turns) for name in sides}
    return Row.faster(title, times[OURS], *faster_peer(times), 1)


def growth_rows() -> Iterator[Row]:
    ours, peers = {}, OPENCL
    for lines in 200, 800, 3200:
        work, times = staged(lines), {}
        ours[lines] = cold_time(work, None)
        for peer in peers:
            with contextlib.suppress(TimeoutError):
                times[peer.name] = cold_time(work, peer, PEER_LIMIT_S)
        peers = [peer for peer in peers if peer.name in times]
        theirs = faster_peer(times) if times else ("both stopped", PEER_LIMIT_S * 1e9)
        yield Row.faster(f"The same for {lines:,} lines with barriers", ours[lines], *theirs)
    yield Row.within(
        "Each of those 3,200 lines", ours[3200] / 3200, "of 800", ours[800] / 800, 1.25
    )


def rows() -> Iterator[Row]:
    yield cold_row("OpenCL C source to first result, cold", portable_work.axpy(256))
    yield cold_row(
        "The same for the register-blocked product",
        portable_work.product("blocked_product", 32, 1, 4, 8),
    )
    yield from growth_rows()


def hashcat_rows() -> Section:
    """The kernel is given no passwords to try, so it returns at once."""
    if not HASHCAT.exists():
        raise Unavailable("hashcat's kernels are not installed")
    yield POCL.peer
    options = (*(KERNELS / "hashcat.flags").read_text().split(), f"-I{HASHCAT.resolve()}")
    source, zeros = (HASHCAT / "m22300_a1-pure.cl").read_text(), np.zeros(1024, "u4")
    launch = Launch(source, "m22300_mxx", [zeros.tobytes()] * 25, (64,), (64,), options)
    ours, theirs = (cold_time(Work(launch, zeros), peer) for peer in [None, POCL])
    yield Row.faster(
        "hashcat's m22300_a1-pure.cl to first result, cold", ours, POCL.name, theirs, 1
    )
