"""Finds the peers that libtgrt is compared with, and checks that each comparison is fair.

A fair peer has as many threads as libtgrt, and uses this CPU's vector instructions.
"""

import functools
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measurement import BUILD, THREADS, Peer, Unavailable, run

TOOLS = BUILD / "tools"
SAMPLER = BUILD / "bench/vector_width"
MIN_SAMPLES = 5


def describe_peer(name: str, command: Sequence[str | Path], **settings: str) -> Peer:
    """Runs `command`, which must compute with the peer and print its version and thread count."""
    done = run(command, LD_PRELOAD=str(SAMPLER.resolve()), **settings)
    version, threads = done.stdout.split()
    return fair_peer(name, version, int(threads), done.stderr)


def fair_peer(name: str, version: str, threads: int, sampled: str) -> Peer:
    """Raises `Unavailable` for an unfair peer. `sampled` is the output of vector_width.c."""
    if threads != THREADS:
        raise Unavailable(f"{name} has {threads} threads, and libtgrt {THREADS}")
    if platform.machine() != "x86_64":
        return Peer(name, version, threads, "not checked")
    counts = re.findall(r"^vector_width (.*)", sampled, re.M)[-1].split()
    samples, bits = max(zip(map(int, counts), [128, 256, 512], strict=True))
    if samples < MIN_SAMPLES:
        raise Unavailable(f"too little of {name}'s arithmetic was seen to tell its width")
    if bits == 128 and "avx2" in Path("/proc/cpuinfo").read_text().split():
        raise Unavailable(f"{name} does not use this CPU's vector instructions")
    return Peer(name, version, threads, f"{bits} bits")


@dataclass(frozen=True)
class OpenCL:
    """An OpenCL runtime for CPUs, in a conda prefix."""

    name: str
    prefix: Path

    def settings(self, threads: int = THREADS) -> dict[str, str]:
        """Returns the environment variables that make this the only OpenCL runtime."""
        return {
            "OCL_ICD_VENDORS": str(self.prefix.resolve() / "etc/OpenCL/vendors"),
            "POCL_CPU_MAX_CU_COUNT": str(threads),
            "CL_CONFIG_CPU_TBB_NUM_WORKERS": str(threads),
        }

    @functools.cached_property
    def peer(self) -> Peer:
        if not (self.prefix / "installed").exists():
            raise Unavailable(f"{self.name} is not installed")
        return describe_peer(self.name, [BUILD / "bench/cl_peer", "describe"], **self.settings())


POCL = OpenCL("PoCL", TOOLS / "pocl")
INTEL = OpenCL("Intel OpenCL", TOOLS / "intel-opencl")
OPENCL = [POCL, INTEL] if platform.machine() == "x86_64" else [POCL]


def fastest(runs: dict[str, dict[str, float]], figure: str) -> tuple[str, dict[str, float]]:
    """Returns the name and figures of the peer with the lowest time for `figure`."""
    return min(runs.items(), key=lambda pair: pair[1][figure])
