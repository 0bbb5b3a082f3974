"""`tgrt inspect` and `tgrt run`, against the files that NumPy itself writes and reads."""

import ctypes
import io
import json
import os
import random
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/fixtures/v1.tgrt"
DYNAMIC = ROOT / "tests/fixtures/v1-lengths.tgrt"
STEP = [STORED, "--function=step"]
X = np.arange(6, dtype=np.float32).reshape(2, 3)
DTYPES = {
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{"C64": "complex64", "C128": "complex128", "BOOL": "bool"},
    **{"BF16": "uint16", "F8_E4M3": "uint8"},
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TGRT_DEVICE", raising=False)


def tool(*args, **options):
    return subprocess.run([ROOT / "build/bin/tgrt", *args], capture_output=True, **options)


def succeeds(*args, **options):
    done = tool(*args, timeout=60, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def refusal(*args):
    done = tool(*args, timeout=60)
    assert (done.returncode, done.stdout) == (1, b""), done.stderr
    return done.stderr.decode()


def write_echo(*pairs):
    """Writes a bundle, `echo`, with a copy for each (input, output, dtype, shape, size)."""
    tensors, commands = [], []
    for source, result, dtype, shape, size in pairs:
        copy = {"from": [len(tensors), 0], "to": [len(tensors) + 1, 0], "size": size}
        commands.append({"copy": copy})
        for name, role in [(source, "input"), (result, "output")]:
            tensors.append(dict(name=name, role=role, function=0, dtype=dtype, shape=shape))
    functions = [{"name": "echo", "commands": commands}]
    write_manifest(tensors, functions)


def write_manifest(tensors, functions):
    manifest = json.dumps({"modules": [], "tensors": tensors, "functions": functions})
    library = ctypes.CDLL(str(ROOT / "build/lib/libtgrt.so.1"))
    assert library.tg_bundle_write(b"echo", manifest.encode(), None, ctypes.c_size_t(0)) == 0


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def echo_x(*outputs):
    """Writes `echo` with these outputs, and returns the arguments that run it on X."""
    write_echo(*((f"x{i}", name, "F32", X.shape, X.nbytes) for i, name in enumerate(outputs)))
    np.save("x.npy", X)
    return ["run", "echo", *(f"--input=x{i}=x.npy" for i in range(len(outputs)))]


def test_inspect_gives_json_with_no_device_or_compiler():
    report = json.loads(succeeds("inspect", STORED, "--json", env={"TGRT_DEVICE": "TPU"}))
    assert report["functions"] == ["step", "peek"]
    assert report["sizes"] == {"weights": 16, "state": 16, "arenas": 80}
    assert report["modules"] == [{"targets": ["x86-64", "aarch64"], "has_source": True}]
    assert report["tensors"][2]["range"] == [1, 4] and report["tensors"][6]["function"] == "peek"
    weight = dict(name="weight", role="weight", dtype="I32", shape=[2, 2], axes=[2, 2], size=16)
    assert report["tensors"][3] == weight | {"function": None, "range": None}


def test_inspect_escapes_names_and_refuses_damage():
    echo_x("a\x1b[2J\nb")
    shown = succeeds("inspect", "echo")
    assert "output   a\\u{1b}[2J\\nb: F32 [2, 3]\n" in shown and "source   not kept" in shown
    Path("short").write_bytes(STORED.read_bytes()[:-1])
    assert "truncated" in refusal("inspect", "short")
    assert "not a bundle" in refusal("inspect", "x.npy")


def test_run_computes_with_no_compiler_from_a_pipe_into_new_folders():
    x = saved(np.array([0, 0, 0, 1], np.int32))
    options = ["-i", "x=/dev/stdin", "--variable", "n=4", "-o", "a/b", "--device=CPU"]
    assert succeeds("run", *STEP, *options, input=x, env={"PATH": ""}) == "a/b/y.npy\n"
    assert np.load("a/b/y.npy").tolist() == [15, 63, 143, 319]


@pytest.mark.parametrize("shape", [(), (5,), (0,), (3, 0, 2), (2, 3), (2, 1, 3, 4)], ids=str)
@pytest.mark.parametrize(("order", "endian", "version"), ["C<1", "F<2", "C>3", "F>1"])
def test_every_dtype_and_layout_arrives_as_numpy_reads_it(shape, order, endian, version):
    generator, arrays = np.random.default_rng(1), {}
    for name, dtype in DTYPES.items():
        values = generator.integers(0, 2 if name == "BOOL" else 120, shape)
        arrays[name] = np.asarray(values * (1 + 2j) if name[0] == "C" else values, dtype)
        stored = arrays[name].astype(np.dtype(dtype).newbyteorder(endian), order=order)
        Path(name).write_bytes(saved(stored, (int(version), 0)))
    write_echo(*((f"x{name}", name, name, shape, a.nbytes) for name, a in arrays.items()))
    succeeds("run", "echo", *(f"--input=x{name}={name}" for name in arrays), "-o", "out")
    for name, array in arrays.items():
        np.testing.assert_array_equal(np.load(f"out/{name}.npy"), array, strict=True)


def test_narrow_floats_are_packed_bytes_and_any_true_becomes_one():
    write_echo(("x", "y", "F4", (2, 3), 3), ("p", "q", "BOOL", (3,), 3))
    np.save("x.npy", np.array([0, 7, 255], np.uint8))
    np.save("p.npy", np.load("x.npy").view(bool))
    succeeds("run", "echo", "-i", "x=x.npy", "-i", "p=p.npy", "-o", ".")
    assert (np.load("y.npy").tobytes(), np.load("q.npy").tobytes()) == (b"\0\7\xff", b"\0\1\1")
    said = refusal("run", "echo", "-i", "x=p.npy", "-i", "p=p.npy", "-o", ".")
    assert "expected uint8 of shape (3,) (the bits of F4, which NumPy lacks" in said


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + X.tobytes()


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L), }\n",
        '{"shape":(2,3,),"fortran_order":False,"descr":"=f4"}',
    ],
)
def test_headers_of_other_writers_are_read(header):
    command = echo_x("y")
    Path("x.npy").write_bytes(with_header(header))
    succeeds(*command, "-o", ".")
    assert np.array_equal(np.load("y.npy"), X)


def archive():
    file = io.BytesIO()
    np.savez(file, x=X)
    return file.getvalue()


BAD_FILES = {
    "expected float32 of shape (2, 3), but it holds float64 of shape (2, 3)": saved(X.astype("d")),
    "expected float32 of shape (2, 3), but it holds float32 of shape (3, 2)": saved(X.T),
    "Python objects": saved(X.astype(object)),
    'the dtype "<U32"': saved(X.astype(str)),
    "structured": saved(np.zeros((2, 3), [("a", "f4")])),
    ".npz": archive(),
    "is empty": b"",
    "not a .npy file": b"1,2,3\n4,5,6\n",
    "git lfs pull": b"version https://git-lfs",
    "truncated, in its header": saved(X)[:40],
    "23 of its 24 bytes": saved(X)[:-1],
    "more follows": saved(X) * 2,
    "version is 4.0": b"\x93NUMPY\4\0" + saved(X)[8:],
    "claims 4294967295": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "it is damaged": with_header("{'shape': " + "(" * 5000),
    "not one that NumPy writes": with_header("{'descr': '<f4', 'shape': (2, 3)}"),
}


@pytest.mark.parametrize("phrase", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(phrase):
    command = echo_x("y")
    Path("x.npy").write_bytes(BAD_FILES[phrase])
    said = refusal(*command, "-o", "out")
    assert phrase in said and '"x.npy" as the input "x0"' in said
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("", 'give --function one of ["step", "peek"]'),
        ("--function=poke", 'no function "poke"'),
        ("--function=step --variable=n=1", "give --input x=FILE"),
        ("--function=step -i x=x.npy", "give --variable n=INTEGER"),
        ("--function=step -i x=x.npy -i x=x.npy", "given twice"),
        ("--function=step -i z=x.npy", 'NAME is one of ["x"]'),
        ("--function=step -i x.npy", 'NAME is one of ["x"]'),
        ("--function=step -i x=x.npy --variable=n=5", 'from 1 to 4, not "5"'),
        ("--function=step -i x=x.npy --variable=n=2.0", 'from 1 to 4, not "2.0"'),
        ("--function=step -i x=absent --variable=n=1", "No such file"),
        ("--function=peek --device=TPU", "not a device name"),
    ],
)
def test_wrong_options_are_refused_and_nothing_is_made(options, phrase):
    np.save("x.npy", np.zeros(4, np.int32))
    assert phrase in refusal("run", STORED, *options.split(), "-o", "out")
    assert not Path("out").exists()


def test_inspect_shows_dynamic_axes_by_name():
    shown = succeeds("inspect", DYNAMIC)
    assert "input    x: I32 [batch, length] up to [4, 8]\n" in shown
    assert "output   y: I32 [batch, ?] up to [4, 16]\n" in shown
    tensors = json.loads(succeeds("inspect", DYNAMIC, "--json"))["tensors"]
    assert [t["axes"] for t in tensors[:3]] == [["batch", "length"], ["batch", 1], ["batch", None]]


def run_dynamic(x, bias):
    """Saves inputs with these shapes, and returns the arguments that run the fixture on them."""
    np.save("x.npy", np.arange(np.prod(x), dtype=np.int32).reshape(x, order="F"))
    np.save("bias.npy", np.full(bias, 100, np.int32))
    return ["run", DYNAMIC, "-i", "x=x.npy", "-i", "bias=bias.npy", "-o", "out"]


@pytest.mark.parametrize(("batch", "options"), [(2, []), (0, []), (4, ["--variable=length=3"])])
def test_run_infers_variables_and_writes_the_actual_shape(batch, options):
    succeeds(*run_dynamic((batch, 3), (batch, 1)), *options)
    wanted = np.repeat(np.load("x.npy") + 100, 2, axis=1)
    np.testing.assert_array_equal(np.load("out/y.npy"), wanted, strict=True)


@pytest.mark.parametrize(
    ("x", "bias", "options", "phrase"),
    [
        ((2, 9), (2, 1), [], '"x": axis 1 has length 9, outside the range of "length", 1 to 8'),
        ((2, 3), (3, 1), [], '"bias": axis 0 has length 3, but "batch" is 2, from axis 0 of "x"'),
        ((2, 3), (2, 1), ["--variable=length=4"], '"length" is 4, from --variable'),
        ((2, 3), (2, 2), [], '"bias": axis 1 has length 2, but must have 1'),
        ((6,), (2, 1), [], "expected the axes [batch, length], but its shape is [6]"),
    ],
)
def test_a_wrong_length_is_refused_and_nothing_is_made(x, bias, options, phrase):
    assert phrase in refusal(*run_dynamic(x, bias), *options)
    assert not Path("out").exists()


def test_computed_and_packed_inputs_may_precede_the_input_that_gives_their_variable():
    port, n = dict(role="input", function=0, shape=[8]), {"variable": 3}
    tensors = [
        port | dict(name="twice", dtype="U8", lengths=[{"expression": 0}]),
        port | dict(name="packed", dtype="F4", lengths=[n]),
        port | dict(name="x", dtype="U8", lengths=[n]),
        dict(name="n", role="variable", function=0, dtype="I64", range=[0, 4]),
    ]
    write_manifest(tensors, [{"name": "f", "expressions": [["add", n, n]], "commands": []}])
    for length in range(5):
        np.save(f"{length}.npy", np.zeros(length, np.uint8))
    command = ["run", "echo", "-o", "out", "-i", "packed=1.npy", "-i", "x=2.npy", "-i"]
    succeeds(*command, "twice=4.npy")
    assert '"twice" has length 3, but the variables give 4' in refusal(*command, "twice=3.npy")


def test_output_names_stay_inside_the_folder_and_do_not_collide(tmp_path):
    names = {"../up": "%2E.%2Fup", "a/b": "a%2Fb", "a%2Fb": "a%252Fb", "重 \n": "重 %0A", "y": "y"}
    command = echo_x(*names, str(tmp_path / "absolute"))
    Path("out").mkdir()
    Path("precious").write_text("mine")
    Path("out/y.npy").symlink_to("../precious")
    succeeds(*command, "-o", "out")
    assert sorted(os.listdir()) == ["echo", "out", "precious", "x.npy"]
    assert Path("precious").read_text() == "mine" and len(os.listdir("out")) == len(names) + 1
    assert all(np.array_equal(np.load(f"out/{name}.npy"), X) for name in names.values())


def test_a_name_and_a_path_may_hold_an_equals_sign():
    write_echo(("a", "y", "F32", X.shape, X.nbytes), ("a=b", "z", "F32", X.shape, X.nbytes))
    np.save("c=d.npy", X)
    np.save("e.npy", -X)
    succeeds("run", "echo", "-i", "a=c=d.npy", "-i", "a=b=e.npy", "-o", ".")
    assert np.array_equal(np.load("y.npy"), X) and np.array_equal(np.load("z.npy"), -X)


@pytest.mark.parametrize("folder", [".", "link", "new/..", "new/deeper/../../link"])
def test_an_input_is_never_replaced(folder):
    command = echo_x("x")
    Path("link").symlink_to(".")
    assert 'would replace "x.npy"' in refusal(*command, "-o", folder)


def test_one_output_that_cannot_be_written_leaves_every_old_file_unchanged():
    command = echo_x("y", "z" * 300)
    Path("out").mkdir()
    Path("out/y.npy").write_text("old")
    assert "too long" in refusal(*command, "-o", "out")
    assert os.listdir("out") == ["y.npy"] and Path("out/y.npy").read_text() == "old"
    assert "cannot make the folder" in refusal(*command, "-o", "out/y.npy")


def test_a_damaged_file_is_refused_or_read_as_numpy_reads_it():
    command, generator, accepted = echo_x("y"), random.Random(9), 0
    original = saved(np.asfortranarray(X))
    for _ in range(400):
        damaged = bytearray(original)
        at = generator.choice([generator.randrange(72), generator.randrange(len(original))])
        damaged[at] = generator.choice([generator.randrange(256), *b">0,)' "])
        Path("x.npy").write_bytes(damaged[: generator.choice([at, None, None, None])])
        done = tool(*command, "-o", "out", timeout=60)
        assert done.returncode in (0, 1), (damaged, done.stderr)
        if done.returncode == 0:
            accepted += 1
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                assert np.load("out/y.npy").tobytes() == np.load("x.npy").astype("<f4").tobytes()
    assert 20 < accepted < 200
