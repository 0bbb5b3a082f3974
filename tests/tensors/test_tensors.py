"""libtgrt reads the files that `safetensors` and tinygrad write, and loads them on each device."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors
from safetensors.numpy import save_file

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
STAND_IN = ROOT / "build/sim/libcuda.so.1"
POCL = Path("/etc/OpenCL/vendors/pocl.icd")
MIB = 1 << 20

# The format's name, the package's name, and DLPack's type code and width.
DTYPES = [
    *((f"I{bits}", f"int{bits}", 0, bits) for bits in (8, 16, 32, 64)),
    *((f"U{bits}", f"uint{bits}", 1, bits) for bits in (8, 16, 32, 64)),
    *((f"F{bits}", f"float{bits}", 2, bits) for bits in (16, 32, 64)),
    ("BF16", "bfloat16", 4, 16),
    ("C64", "complex64", 5, 64),
    ("BOOL", "bool", 6, 8),
    ("F8_E4M3", "float8_e4m3fn", 10, 8),
    ("F8_E4M3FNUZ", "float8_e4m3fnuz", 11, 8),
    ("F8_E5M2", "float8_e5m2", 12, 8),
    ("F8_E5M2FNUZ", "float8_e5m2fnuz", 13, 8),
    ("F8_E8M0", "float8_e8m0fnu", 14, 8),
    ("F6_E2M3", None, 15, 6),
    ("F6_E3M2", None, 16, 6),
    ("F4", "float4_e2m1fn_x2", 17, 4),
]
CODES = {name: code + 256 * bits for name, _, code, bits in DTYPES}
TEXTS = ["", "a", "a\0b", "a\\0b", 'q"\\\n', "größe.重み.🙂", "NaN", " a "]


def text(hexadecimal):
    ended = bytes.fromhex(hexadecimal).decode()
    assert ended[-1] == "\0"
    return ended[:-1]


def tensors_in(report):
    return {
        text(tensor["name"]): (tensor["dtype"], tensor["shape"], bytes.fromhex(tensor["data"]))
        for tensor in report["tensors"]
    }


def metadata_in(report):
    return {text(e["key"]): (text(e["value"]), bool(e["json"])) for e in report["metadata"]}


def as_the_package_reads(*paths):
    return {
        name: (CODES[tensor["dtype"]], tensor["shape"], bytes(tensor["data"]))
        for path in paths
        for name, tensor in safetensors.deserialize(path.read_bytes())
    }


def write_by_hand(path, tensors):
    """Writes tensors given as (dtype, shape, size). Each one's data is zeros, then its name."""
    header, end = {}, 0
    for name, (dtype, shape, size) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end + size]}
        end += size
    encoded = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(encoded).to_bytes(8, "little") + encoded)
        for name, (_, _, size) in tensors.items():
            file.seek(size - len(name), os.SEEK_CUR)
            file.write(name.encode())


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    folder, library = tmp_path_factory.mktemp("dump"), ROOT / "build/lib"
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-L{library}"]
    linking = ["-ltgrt", f"-Wl,-rpath,{library}", "-o", folder / "dump"]
    subprocess.run(["cc", *flags, HERE / "dump.c", *linking], check=True)
    # With 1 GiB of memory, PoCL's largest buffer is 256 MiB.
    drivers = {"TGRT_CUDA_LIB": STAND_IN, "OCL_ICD_VENDORS": POCL, "POCL_MEMORY_LIMIT": "1"}
    env = os.environ | drivers | {"XDG_CACHE_HOME": folder, "TGRT_SIM_MEMORY": "64M"}

    def run(*args):
        for device, needed in [("CL", POCL), ("CUDA", STAND_IN)]:
            if device in args and not needed.exists():
                (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no {needed}")
        command = [folder / "dump", *args]
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        assert result.returncode == 0 and "stand-in:" not in result.stderr, result.stderr
        return json.loads(result.stdout)

    return run


def test_every_type_that_the_package_writes_reads_the_same(dump, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, 1000, dtype=np.uint8)
    specs = {}
    for start, (name, dtype, _, bits) in enumerate(DTYPES):
        for shape in [[2, 3], [0, 4], *([[]] if bits >= 8 else [])] if dtype else []:
            specs[f"{name}{shape}"] = safetensors.TensorSpec(
                dtype=dtype,
                shape=shape,
                data_ptr=noise.ctypes.data + 8 * start,
                data_len=int(np.prod(shape)) * max(bits, 8) // 8,
            )
    safetensors.serialize_file(specs, tmp_path / "all")
    report = dump(tmp_path / "all")
    assert tensors_in(report) == as_the_package_reads(tmp_path / "all")
    assert (len(report["tensors"]), report["metadata"]) == (len(specs), [])


def test_the_types_that_the_package_only_reads_read_the_same(dump, tmp_path):
    write_by_hand(tmp_path / "six", {"abc": ("F6_E2M3", [4], 3), "d": ("F6_E3M2", [2, 4], 6)})
    assert tensors_in(dump(tmp_path / "six")) == as_the_package_reads(tmp_path / "six")


def test_names_and_metadata_keep_every_character(dump, tmp_path):
    metadata = dict(zip(TEXTS, reversed(TEXTS), strict=True))
    save_file({name: np.array([i]) for i, name in enumerate(TEXTS)}, tmp_path / "text", metadata)
    report = dump(tmp_path / "text")
    assert tensors_in(report) == as_the_package_reads(tmp_path / "text")
    assert metadata_in(report) == {key: (value, False) for key, value in metadata.items()}


def test_every_type_and_any_metadata_that_tinygrad_writes_reads_the_same(dump, tmp_path):
    strings = {key: key for key in TEXTS}
    others = {"step": 7, "none": None, "tree": {"a": [1.5, True, "Infinity"]}, "big": 10**30}
    others |= {"loss": float("nan"), "best": [float("inf"), -float("inf")], "file": "\udc80"}
    # tinygrad reads its settings when imported, and other tests give it other ones.
    written = subprocess.check_output(
        [sys.executable, HERE / "save_with_tinygrad.py", tmp_path / "saved"],
        input=pickle.dumps(strings | others),
        env=os.environ | {"DEV": "PYTHON", "CC": "clang-19", "CACHELEVEL": "0"},
    )
    expected = {
        name: (CODES[dtype], *rest) for name, (dtype, *rest) in pickle.loads(written).items()
    }
    report = dump(tmp_path / "saved")
    assert tensors_in(report) == expected and len(expected) >= 30
    as_json = {k: (json.dumps(v, separators=(",", ":")), True) for k, v in others.items()}
    assert metadata_in(report) == {key: (key, False) for key in strings} | as_json


@pytest.fixture
def shards(tmp_path):
    """Three shards and their index. No tensor's size is a multiple of an alignment."""
    random, weight_map, paths = np.random.default_rng(1), {}, []
    for number, sizes in enumerate([[1, 0, 257], [900_001, 3], [4097, 70_001]], 1):
        paths.append(tmp_path / f"model-{number:05}-of-00003.safetensors")
        tensors = {f"t{size}": random.integers(0, 256, size, dtype=np.uint8) for size in sizes}
        save_file(tensors, paths[-1], {"format": "np"})
        weight_map |= dict.fromkeys(tensors, paths[-1].name)
    index = {"metadata": {"total_size": 974_360}, "weight_map": weight_map}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    return paths


@pytest.mark.parametrize("device", ["CPU", "CL", "CUDA"])
def test_a_sharded_model_loads_aligned_into_one_allocation(dump, tmp_path, shards, device):
    report = dump(tmp_path, device)
    assert tensors_in(report) == as_the_package_reads(*shards)
    assert metadata_in(report) == {"total_size": ("974360", True), "format": ("np", False)}
    assert {tensor["address"] % 256 for tensor in report["tensors"]} == {0}
    assert [report["size"], *report["progress"]] == [974_360] * 3
    assert 0 < report["used"] - report["size"] < 256 * len(report["tensors"])
    assert (report["allocations"], report["left"]) == (1, 0)


@pytest.mark.parametrize("device", ["CPU", "CL", "CUDA"])
def test_a_cancelled_load_leaves_nothing_allocated(dump, tmp_path, shards, device):
    report = dump(tmp_path, device, "cancel")
    assert "CANCELLED" in report["error"]
    assert (report["allocations"], report["used"], report["left"]) == (1, 0, 0)


def test_a_model_is_split_where_it_exceeds_the_largest_buffer(dump, tmp_path):
    sizes = {"a": 100 * MIB, "b": 100 * MIB + 1, "c": 60 * MIB}
    write_by_hand(tmp_path / "big", {name: ("U8", [size], size) for name, size in sizes.items()})
    report = dump(tmp_path / "big", "CL")
    ends = {name: data for name, (_, _, data) in tensors_in(report).items()}
    assert ends == {name: bytes(MIB - 1) + name.encode() for name in sizes}
    assert (report["allocations"], report["left"]) == (2, 0)


@pytest.mark.parametrize(("device", "size"), [("CL", 257 * MIB), ("CUDA", 65 * MIB)])
def test_what_cannot_fit_is_refused_before_any_allocation(dump, tmp_path, device, size):
    write_by_hand(tmp_path / "big", {"a": ("U8", [1], 1), "b": ("U8", [size], size)})
    report = dump(tmp_path / "big", device)
    assert "OUT_OF_MEMORY" in report["error"] and report["allocations"] == 0
