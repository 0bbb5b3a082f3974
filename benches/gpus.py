"""Compares libtgrt with direct driver calls on real GPUs, and on a driver that does nothing."""

from collections.abc import Iterator

from measurement import BUILD, Row, Unavailable, machine, program, show, show_goal

ALLOWED_NS = 150


def overhead_rows() -> Iterator[Row]:
    stand_in = BUILD / "sim/libcuda.so.1"
    compilers = sorted(BUILD.glob("tools/venv/lib/*/site-packages/nvidia/cu13/lib/libnvrtc.so.13"))
    if not stand_in.exists() or not compilers:
        raise Unavailable("the stand-in driver or NVRTC is missing")
    settings = {"TGRT_CUDA_LIB": str(stand_in.resolve()), "TGRT_NVRTC_LIB": str(compilers[0])}
    # An unreported run on the full stand-in checks the parts that otherwise need a real GPU.
    program("gpu", "CUDA", **settings)
    got = program("gpu", "CUDA", TGRT_SIM_NULL="1", **settings)
    ours, direct = got["tgrt_launch_ns"], got["direct_launch_ns"]
    yield Row(
        "CUDA launch over a driver that does nothing",
        show(ours, "ns"),
        f"direct call: {show(direct, 'ns')}",
        f"{show(ours - direct, 'ns')} more",
        show_goal(f"≤ {ALLOWED_NS} ns", ours - direct <= ALLOWED_NS),
    )


def hardware_rows() -> Iterator[Row]:
    real = [line for line in machine().splitlines() if "simulated" not in line]
    names = [line.split()[0] for line in real if line.startswith(("CUDA", "HIP"))]
    if not names:
        raise Unavailable("this machine has no CUDA or HIP GPU")
    for name in names:
        got = program("gpu", name)
        for work, figure in [("launch in a stream", "launch_ns"), ("graph replay", "replay_ns")]:
            ours, direct = got[f"tgrt_{figure}"], got[f"direct_{figure}"]
            yield Row.within(f"{name} {work}", ours, "direct calls", direct, 1.05)
        pageable, pinned = (1 / got[f"{side}_upload_ns_per_byte"] for side in ["tgrt", "direct"])
        yield Row.faster(f"{name} pageable upload", pageable, "pinned", pinned, 0.8, unit="GB/s")
