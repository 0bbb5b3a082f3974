"""`python -m tgrt.export`, and what it says about bad input."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx_models import Builder, load, normal

import tgrt_build
from tgrt.export import ExportError, export_onnx

ROOT = Path(__file__).parents[2]


def command(*arguments, **settings):
    env = os.environ | {"PYTHONPATH": str(ROOT / "python")} | settings
    return subprocess.run(
        [sys.executable, "-m", "tgrt.export", *arguments], env=env, capture_output=True, text=True
    )


def layer(path, name="x", axis="rows", **options):
    b = Builder()
    return b.save(path, b.Relu(b.MatMul(b.input(name, axis, 40), b.weight(40, 30))), **options)


def test_the_command_checks_a_bundle_that_then_runs_with_no_compiler(tmp_path):
    model = layer(tmp_path / "a b.onnx", save_as_external_data=True, location="weights")
    done = command(model, "--dim", "rows=1..50")
    assert done.returncode == 0, done.stderr
    assert "Checked rows=1:" in done.stderr and "Checked rows=50:" in done.stderr
    assert float(done.stdout.split(": ")[1].split()[0]) < 1e-5

    np.save(tmp_path / "x.npy", normal(7, 40))
    environment = {
        "PATH": "/absent",
        "TGRT_CC": "/absent/cc",
        "TGRT_CACHE_DIR": str(tmp_path / "c"),
    }
    tool = [ROOT / "build/bin/tgrt", "run", tmp_path / "a b.tgrt", "-i", "x=x.npy", "-o", "out"]
    ran = subprocess.run(tool, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"x": normal(7, 40)})
    np.testing.assert_allclose(np.load(tmp_path / "out/Relu1_0.npy"), expected, atol=1e-5)


def test_the_wheel_has_what_the_exporter_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("TGRT_LIB", str(ROOT / "build/lib/libtgrt.so"))
    shutil.unpack_archive(tmp_path / tgrt_build.build_wheel(tmp_path), tmp_path / "a/b/site", "zip")
    model = layer(tmp_path / "m.onnx", axis=2)
    done = command(model, "--target", "native", PYTHONPATH=str(tmp_path / "a/b/site"))
    assert done.returncode == 0, done.stderr


def test_the_readmes_program_runs_a_model_with_minilms_inputs(tmp_path):
    b = Builder()
    names = ["input_ids", "attention_mask", "token_type_ids"]
    ids, mask, kinds = (b.input(n, "batch_size", "sequence_length", dtype=np.int64) for n in names)
    b.Cast(b.Add(b.Mul(ids, mask), kinds), to=1)
    b.nodes[-1].output[0] = "last_hidden_state"
    model = b.save(tmp_path / "model.onnx", "last_hidden_state")
    dims = {"batch_size": (1, 8), "sequence_length": (1, 512)}
    export_onnx(model, tmp_path / "model.tgrt", dims=dims, target="native", check=False)

    source = (ROOT / "README.md").read_text().split("```c\n")[1].split("```")[0]
    link = [f"-I{ROOT}/include", f"-L{ROOT}/build/lib", "-ltgrt", f"-Wl,-rpath,{ROOT}/build/lib"]
    compile_ = ["cc", "-Wall", "-Wextra", "-Werror", "-xc", "-", "-o", "embed", *link]
    subprocess.run(compile_, input=source, text=True, cwd=tmp_path, check=True)
    assert subprocess.check_output(["./embed"], cwd=tmp_path, text=True) == "101 7592 102\n"


def test_names_stay_text(tmp_path):
    name, axis = 'in */ "put"\n#error', "n=1..2; ü"
    export_onnx(
        layer(tmp_path / "m.onnx", name, axis),
        tmp_path / "m.tgrt",
        dims={axis: (1, 4)},
        target="native",
    )
    (result,) = load(tmp_path / "m.tgrt")(**{name: normal(3, 40)}).values()
    assert result.shape == (3, 30)


def test_the_check_notices_a_wrong_result(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules["tgrt.export._math_operators"]._FORMULAS, "Relu", "{0}")
    model = layer(tmp_path / "m.onnx", axis=3)
    assert export_onnx(model, tmp_path / "m.tgrt", target="native") > 0.1


def test_a_model_that_onnx_runtime_cannot_run_is_exported_unchecked(tmp_path):
    b, steps = Builder(), []
    model = b.save(tmp_path / "m.onnx", b.Gather([1.0], b.input("i", 9, dtype=np.int64)))
    assert export_onnx(model, tmp_path / "m.tgrt", target="native", progress=steps.append) is None
    assert steps[-1].startswith("Not checked, because ONNX Runtime failed")


def unsupported(path):
    b = Builder()
    return b.save(path, b.Det(b.NonZero(b.input("x", 3, 3))))


def computed_shape(path):
    b = Builder()
    return b.save(path, b.Reshape(b.input("x", 6), b.input("shape", 2, dtype=np.int64)))


def unequal_axes(path):
    b = Builder()
    return b.save(path, b.Add(b.input("x", "a"), b.input("y", "b")))


def half_precision(path):
    b = Builder()
    return b.save(path, b.Relu(b.input("x", 2, dtype=np.float16)))


def one_node(op, *others, opset=17, **attributes):
    def write(path):
        b = Builder(opset)
        outputs = getattr(b, op)(b.input("x", "n", 4), *others, **attributes)
        b.save(path, *np.atleast_1d(outputs).tolist())

    return write


def truncated(path):
    path.write_bytes(layer(path).read_bytes()[:-999])


def without_weights(path):
    layer(path, save_as_external_data=True, location="weights")
    path.with_name("weights").unlink()


@pytest.mark.parametrize(
    ("write", "dims", "message"),
    [
        (layer, {}, "no range: 'rows'.*--dim 'rows=1..8'"),
        (lambda path: layer(path, axis=None), {}, "no range: 'x_0'"),
        (layer, {"row": 2}, r"no dynamic axis 'row'; it has \['rows'\]"),
        (layer, {"rows": (5, 2)}, "the range of 'rows' is 5..2"),
        (unsupported, {}, "NonZero node 'NonZero0_0', Det node 'Det1_0'"),
        (computed_shape, {}, "Reshape node 'Reshape0_0'.*input 1 must not depend"),
        (unequal_axes, {"a": (1, 4), "b": (1, 5)}, "Add node 'Add0_0'.*equal lengths"),
        (one_node("Split", [2, 2], outputs=2), {"n": (1, 4)}, "do not add up"),
        (one_node("Gather", [0]), {"n": (0, 4)}, "may be empty"),
        (one_node("Squeeze"), {"n": (1, 4)}, "may be 1"),
        (one_node("Pad", [-3, 0, 0, 0]), {"n": (1, 4)}, "negative length"),
        (one_node("MatMul", np.ones((1, 4))), {"n": 2}, "do not fit"),
        (one_node("Softmax", axis=0), {"n": 10**6}, "Softmax node.*more than 524,288"),
        (one_node("Relu", opset=6), {"n": 2}, "opset 6 is too old"),
        (half_precision, {}, "float16 is not supported"),
        (truncated, {}, "not an ONNX model, or is incomplete"),
        (lambda path: path.write_text(""), {}, "not an ONNX model"),
        (lambda path: path.write_text("version https://git-lfs\n"), {}, "not an ONNX model"),
        (without_weights, {"rows": 1}, "external weights.*weights"),
    ],
)
def test_a_bad_model_is_refused_before_compiling_and_the_old_bundle_stays(
    tmp_path, write, dims, message
):
    model, bundle, steps = tmp_path / "m.onnx", tmp_path / "m.tgrt", []
    write(model)
    bundle.write_text("old")
    with pytest.raises(ExportError, match=message):
        export_onnx(model, bundle, dims=dims, progress=steps.append)
    assert (bundle.read_text(), len(steps)) == ("old", 1)


def test_the_command_reports_errors_in_one_line(tmp_path):
    model = layer(tmp_path / "m.onnx", axis=1)
    for arguments, message in [
        ([tmp_path / "absent.onnx"], "No such file"),
        ([model, "-o", model], "would replace the model"),
    ]:
        done = command(*arguments)
        assert done.returncode == 1 and "Traceback" not in done.stderr
        assert message in done.stderr.splitlines()[-1]
