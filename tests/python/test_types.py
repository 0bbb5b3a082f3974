"""On every device, arguments are checked against the types that the compiler recorded."""

import ctypes
import functools
import json
import os
import platform
import struct
from pathlib import Path

import numpy as np
import pytest

import tgrt
from tgrt import _abi, _constants
from tgrt._library import lib

ROOT, KERNELS = Path(__file__).parents[2], Path(__file__).parent / "kernels"
STAND_INS = {"CUDA": "libcuda.so.1", "HIP": "libamdhip64.so"}
DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
DTYPES += ["float16", "float32", "float64"]


@functools.cache
def device(name):
    """Opens a device, which for a GPU is its stand-in, or skips the test."""
    settings = {"TGRT_CL_PLATFORM": "portable"}
    if name in STAND_INS:
        settings = {f"TGRT_{name}_LIB": ROOT / "build/sim" / STAND_INS[name]}
    for setting, value in settings.items():
        tgrt.configure(setting, value)
    try:
        return tgrt.Device(name)
    except tgrt.UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    finally:
        for setting in settings:
            tgrt.configure(setting, None)


def load(name, file, entry):
    source = (KERNELS / file).read_text()
    if name == "HIP":
        # The stand-in runs this copy of the source in place of AMD's code.
        twin = 'extern "C" __device__ __attribute__((used)) const char tgrt_sim_twin[]'
        source += f"{twin} = {json.dumps(source)};"
    language = {".cl": "opencl", ".ptx": "ptx"}.get(Path(file).suffix)
    return device(name).compile(source, entry, language=language)


def accepted(kernel):
    """Returns the dtypes that each parameter accepts, for a kernel that takes only pointers."""
    arrays = {dtype: kernel.device.zeros(64, dtype) for dtype in DTYPES}
    plain = [kernel.device.alloc(64)] * len(kernel.params)

    def takes(index, dtype):
        # A successful call installs the fast packer, so the next call tests that too.
        kernel(*plain, grid=0)
        try:
            kernel(*plain[:index], arrays[dtype], *plain[index + 1 :], grid=0)
        except TypeError:
            return False
        return True

    return {
        param.name: [dtype for dtype in DTYPES if takes(index, dtype)]
        for index, param in enumerate(kernel.params)
    }


@pytest.mark.parametrize("name", ["CPU", "DSP:SIM", "CUDA", "HIP"])
def test_a_c_pointers_dtype_is_resolved_through_typedefs_rows_vectors_and_enums(name):
    kernel = load(name, "types.c", "pointers")
    is_char_signed = load(name, "types.c", "numbers").params[-1].kind == "int"
    assert not (name == "DSP:SIM" and is_char_signed)
    expected = {
        "aliased": ["float32"],
        "rows": ["float32"],
        "aliased_rows": ["float32"],
        "vectors": ["int16"],
        "modes": ["int8", "uint8"] if name == "DSP:SIM" else ["int32", "uint32"],
        "flags": ["bool"],
        "longs": ["int32" if name == "DSP:SIM" else "int64"],
        "wide": ["uint64"],
        "chars": [dtype for dtype in DTYPES if is_char_signed or dtype != "int8"],
        "bytes": ["int8"],
        "anything": DTYPES,
        "structs": DTYPES,
    }
    assert accepted(kernel) == expected
    assert [param.name for param in kernel.params if param.read_only] == ["aliased", "aliased_rows"]
    stored = tgrt.Binary.from_bytes(bytes(kernel.binary))
    assert kernel.device.kernel(stored, "pointers").params == kernel.params


@pytest.mark.parametrize("name", ["CPU", "DSP:SIM", "CUDA", "CL"])
def test_an_opencl_pointers_dtype_is_resolved_through_typedefs_rows_vectors_and_enums(name, capfd):
    assert accepted(load(name, "types.cl", "pointers")) == {
        "aliased": ["float32"],
        "rows": ["float32"],
        "matrices": ["float32"],
        "aliased_vectors": ["uint16", "float16"],
        "vectors": ["int32"],
        "constants": ["uint32"],
        "colours": ["int32", "uint32"],
        # Only a driver can be asked about an enum that has no name.
        "modes": ["int32", "uint32"] if name == "CL" else DTYPES,
        "longs": ["int64"],
        "chars": DTYPES,
        "char_vectors": ["int8"],
        "anything": DTYPES,
        "structs": DTYPES,
    }
    out = device(name).zeros(2, "int32")
    load(name, "types.cl", "numbers")(out, 1, 3)
    assert out.numpy().tolist() == [1, 6]
    assert "warning" not in capfd.readouterr().err


@pytest.mark.parametrize("name", ["CPU", "DSP:SIM", "CUDA", "HIP"])
def test_a_number_is_converted_to_its_declared_type_or_refused(name):
    numbers, out = load(name, "types.c", "numbers"), device(name).zeros(6, "int64")
    good = [True, 65535, 2**40, 3, 1, 100]
    for _ in range(2):
        numbers(out, *good)
        assert out.numpy().tolist() == [1, 65535, 2**40, 6, 1, 100]
    wrong = [(0, 2), (1, -1), (2, -1), (2, 2.0), (2, np.float64(2)), (2, out), (4, 1.0), (5, 256)]
    for index, value in wrong:
        with pytest.raises((TypeError, OverflowError), match=f"argument {index + 1} "):
            numbers(out, *good[:index], value, *good[index + 1 :])
    with pytest.raises(TypeError, match=r"takes a tgrt\.Buffer"):
        numbers(out.info.device_address, *good)


def test_a_bfloat_is_known_through_a_typedef(dev):
    source = "typedef __bf16 brain; void k(brain *out, brain x) { *out = x; }"
    kernel, out = dev.compile(source, "k"), dev.zeros(1, "bfloat16")
    kernel(out, 1.5)
    assert out.read() == struct.pack("<f", 1.5)[2:]
    with pytest.raises(TypeError, match="array of bfloat16, not float16"):
        kernel(dev.zeros(1, "float16"), 1.5)


@pytest.mark.parametrize("name", ["CUDA", "HIP"])
def test_a_gpu_signature_records_vectors_halves_and_alignments(name):
    vectors = load(name, "types.cu", "vectors")
    assert [(p.dtypes[:1], p.alignment, p.read_only) for p in vectors.params[:4]] == [
        (("float32",), 16, True),
        ((), 32, False),
        (("float16",), 4, False),
        (("float16",), 2, False),
    ]
    x, tiles = device(name).array(np.arange(8, dtype=np.float32)), device(name).zeros(8, "float32")
    halves, word = device(name).zeros(4, "float16"), device(name).zeros(1, "int32")
    rest = [tiles, halves, halves.view(6), 1.5, np.float32([10, 0]), word.info.device_address]
    vectors(x.view(16), *rest)
    assert (tiles.numpy()[0], word.numpy()[0]) == (14, 7)
    assert halves.numpy().tolist() == [1.5, 0, 0, 1.5]
    with pytest.raises(tgrt.InvalidArgumentError, match="aligned to 16"):
        vectors(x.view(4), *rest)
    with pytest.raises(TypeError, match=r"argument 5 \(`float2 by_value`\)"):
        vectors(x, *rest[:4], 2.0, rest[5])


@pytest.mark.parametrize("name", ["CUDA", "HIP"])
def test_a_template_instance_records_its_parameter_types(name):
    fill, out = load(name, "types.cu", "ops::fill"), device(name).zeros(3, "float64")
    fill(out, 2, 5)
    assert out.numpy().tolist() == [5, 5, 0]
    with pytest.raises(TypeError, match="array of float64, not float32"):
        fill(out.as_array("float32"), 2, 5)
    with pytest.raises(OverflowError):
        fill(out, -1, 5)


def test_a_kernel_that_does_not_compile_for_debugging_still_compiles():
    source = """#ifdef __CUDACC_DEBUG__
        #error not for debugging
        #endif
        extern "C" __global__ void k(size_t *out, size_t n) { *out = n; }"""
    kernel, out = device("CUDA").compile(source, "k"), device("CUDA").zeros(1, "uint64")
    kernel(out, 2)
    assert out.numpy()[0] == 2
    with pytest.raises(TypeError, match="takes an integer"):
        kernel(out, 2.0)


def test_an_untyped_parameter_needs_a_numpy_or_ctypes_number():
    store, out = load("CUDA", "untyped.ptx", "store"), device("CUDA").alloc(16)
    for bits, layout in (np.float32(2), "f"), (np.int32(2), "i"), (ctypes.c_float(2), "f"):
        for _ in range(2):
            store(out, bits, 3, 4)
            assert struct.unpack(f"<{layout}fq", out.read()) == (2, 4, 3)
        for number, advice in (2, r"np\.int32\(2\)"), (2.0, r"np\.float32\(2\.0\)"):
            with pytest.raises(TypeError, match=f"argument 1 .* ambiguous.*{advice}"):
                store(out, number, 3, 4)
        with pytest.raises(TypeError, match="takes an integer, not float"):
            store(out, bits, 3.0, 4)


def test_the_c_api_refuses_what_the_types_rule_out():
    gpu, buffer = device("CUDA"), _constants.ARG_BUFFER
    x = gpu.alloc(64)

    def launch(kernel, *args):
        status = lib.tg_launch(
            None, kernel.handle, None, (_abi.tg_arg * len(args))(*args), len(args)
        )
        return lib.tg_last_error().decode() if status else "launched"

    def typed(dtype):
        return _abi.tg_arg(buffer, dtype, _abi.tg_value(buffer=x.handle))

    double = _abi.tg_arg(_constants.ARG_F64, 0, _abi.tg_value(f=2))
    single = _abi.tg_arg(_constants.ARG_F32, 0, _abi.tg_value(f=2))
    address = _abi.tg_arg(_constants.ARG_I64, 0, _abi.tg_value(i=x.info.device_address))
    twice, store = load("CUDA", "types.c", "twice"), load("CUDA", "untyped.ptx", "store")
    assert launch(twice, typed(0)) == launch(twice, typed(32 << 8 | 2)) == "launched"
    assert "type F32, but the buffer's are F64" in launch(twice, typed(64 << 8 | 2))
    assert "TG_DTYPE_" in launch(twice, typed(4))
    assert "takes a buffer, but an I64" in launch(twice, address)
    assert launch(store, typed(64 << 8 | 2), single, address, single) == "launched"
    assert "64-bit integer, but an F64" in launch(store, typed(0), single, double, single)
    gpu.sync()


@pytest.mark.parametrize("name", ["CPU", "DSP:SIM"])
def test_a_binary_stored_with_only_the_names_of_its_types_keeps_its_checks(name):
    target = "hexagonv65" if name == "DSP:SIM" else platform.machine().replace("_", "-")
    stored = tgrt.Binary.from_bytes((ROOT / f"tests/fixtures/v1-{target}.tgbin").read_bytes())
    weigh, out = device(name).kernel(stored, "weigh"), device(name).zeros(1, "int32")
    weigh(out, device(name).array([2], "float32"), 1, 1.5)
    assert out.numpy()[0] == 1003
    with pytest.raises(TypeError, match="array of float32, not float64"):
        weigh(out, device(name).array([2], "float64"), 1, 1.5)


@pytest.mark.parametrize("name", ["CPU", "DSP:SIM", "CUDA", "CL"])
def test_one_program_gives_one_result_on_every_device(name):
    step, start = load(name, "types.cl", "increment"), np.zeros(1, np.int32)
    x, seen = device(name).array(start), []
    for export in tgrt.Array.numpy, np.asarray, np.array:
        step(x)
        seen.append(export(x))
    step(x)
    device(name).sync()
    assert [int(result[0]) for result in (start, *seen)] == [0, 1, 2, 3]


RECORDINGS = {
    "plain": lambda twice, x, recorder: twice(x, queue=recorder),
    "array": lambda twice, x, recorder: twice(x.as_array("float32"), queue=recorder),
    "view": lambda twice, x, recorder: twice(x.view(0, 4).view(), queue=recorder),
    "fill": lambda twice, x, recorder: recorder.fill(x.as_array("float32", 1), 2),
    "copy": lambda twice, x, recorder: recorder.copy(
        x.view(0, 4), twice.device.array([2], "float32")
    ),
    "second use": lambda twice, x, recorder: [
        kernel(x, queue=recorder)
        for kernel in (twice.device.compile("void k(void *x) {}", "k"), twice)
    ],
}


@pytest.mark.parametrize("record", RECORDINGS.values(), ids=RECORDINGS.keys())
def test_a_replay_takes_only_the_dtype_that_was_recorded(record):
    dev = device("CPU")
    with dev.record() as recorder:
        record(load("CPU", "types.c", "twice"), recorder.buffer(8), recorder)
        graph = recorder.end()
    for _ in range(2):
        with pytest.raises(TypeError, match="array of float32, not float64"):
            graph(dev.array([1], "float64"))
        x = dev.array([1, 1], "float32")
        graph(x)
        assert x.numpy().tolist() == [2, 1]


def test_a_parameter_that_holds_several_dtypes_takes_a_plain_buffer(dev):
    with dev.record() as recorder:
        arena = recorder.buffer(8)
        recorder.fill(arena.as_array("float32", 1), 1)
        recorder.fill(arena.view(4).as_array("int32"), 2)
        graph = recorder.end()
    x = dev.zeros(2, "float32")
    graph(x.view())
    assert struct.unpack("<fi", x.read()) == (1, 2)
    with pytest.raises(TypeError, match=r"several dtypes.*view\(\)"):
        graph(x)


@pytest.mark.parametrize(
    "test",
    ["n == 0", "0 != n", "n < 1", "1 <= n", "n + 1 > n", "n in (0, 1)", "n in {0}", "max(n, 1)"],
)
def test_a_recorded_scalar_cannot_be_compared(dev, test):
    with dev.record() as recorder, pytest.raises(TypeError, match="no value until a replay"):
        eval(test, {"n": recorder.scalar()})


@pytest.mark.parametrize("language", ["llvm", "llvm-ir"])
def test_llvm_ir_is_selected_by_either_language_name(language):
    (binary,) = tgrt.compile_binaries(["define void @k() { ret void }"], language=language)
    assert binary.entries == ["k"]
