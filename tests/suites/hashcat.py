"""Some of hashcat's kernels, which are very large. Two of them search for a known hash."""

import hashlib
import struct

import numpy as np
from workers import TOOLS, build, device

import tgrt

FOLDER = TOOLS / "hashcat/usr/share/hashcat/OpenCL"
TARGETS = ["CPU", "CUDA", "HIP", "DSP:SIM"]
# Each file's hash function, and the type of the words in which the kernel holds the hash.
SEARCHES = {"m00000_a1-pure": ("md5", "<u4"), "m01400_a1-pure": ("sha256", ">u4")}
INSTRUCTIONS = "ADD ADDC SUB SUBC VADD VADDC VADD_CO VADDC_CO VSUB VSUBB VSUB_CO VSUBB_CO"
INSTRUCTIONS += " VPERM VADD3 VBFE BFE LOP3 MOV64 PRMT"
# What hashcat defines for a CPU of an unknown vendor, and an attack that runs in one kernel.
MACROS = {
    **{"KERNEL_STATIC": 1, "INCLUDE_PATH": ".", "XM2S(x)": "#x", "M2S(x)": "XM2S(x)"},
    **{"VENDOR_ID": 1 << 31, "DEVICE_TYPE": 2, "LOCAL_MEM_TYPE": 2, "CUDA_ARCH": 0, "VECT_SIZE": 1},
    **{f"HAS_{name}": 0 for name in INSTRUCTIONS.split()},
    **{"DGST_R0": 0, "DGST_R1": 3, "DGST_R2": 2, "DGST_R3": 1, "DGST_ELEM": 4},
    **{"KERN_TYPE": 0, "ATTACK_EXEC": 11, "ATTACK_KERN": 0, "ATTACK_MODE": 0},
}
FLAGS = ("-w", f"-I{FOLDER}", *(f"-D{name}={value}" for name, value in MACROS.items()))


def files():
    return [*SEARCHES, "m01700_a0-pure", "m22300_a1-pure"]


def check_build(target, file):
    return build(target, (FOLDER / f"{file}.cl").read_text(), FLAGS)


def _words(texts):
    return b"".join(struct.pack("<256sI", text, len(text)) for text in texts)


def check_search(target, file):
    """Each work-item hashes one prefix with every suffix. Only one pair has the wanted hash."""
    function, word = SEARCHES[file]
    prefixes, suffixes = [b"word%d" % 7**n for n in range(13)], [b"", b"-a", b"-suffix"]
    digest = hashlib.new(function, prefixes[9] + suffixes[2]).digest()
    counts = struct.pack("<24x2I16x2Q", len(suffixes), 1, 0, len(prefixes))
    contents = {
        "pws": _words(prefixes),
        "combs_buf": _words(suffixes),
        "digests_buf": np.frombuffer(digest, word).astype("<u4").tobytes(),
        "kernel_param": counts,
    }
    dev = device(target)
    kernel = dev.kernel(check_build(target, file), f"{file[:6]}_sxx")
    args = {p.name: dev.array(contents.get(p.name, bytes(4096))).view() for p in kernel.params}
    kernel(*args.values(), grid=tgrt.Grid(1, 16))
    (matches,) = struct.unpack_from("<I", args["d_return_buf"].read())
    pair = struct.unpack_from("<QI", args["plains_buf"].read())
    assert (matches, pair) == (1, (9, 2)), f"found {matches} matches, the first at {pair}"


def run(worker, file):
    results = {"build": worker.failure(check_build, file)}
    if file in SEARCHES and worker.target != "HIP":
        results["search"] = results["build"] or worker.failure(check_search, file)
    return results


def passed_by_peers(file):
    """hashcat supports PoCL, so every test must pass."""
    return {"build", "search"}
