"""Exports for other machines work, and exporting is reproducible."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from tinygrad import Context, Tensor

import tgrt
from tgrt.tinygrad import ExportError, Function, export_bundle

HERE, FOREIGN = ("x86-64", "aarch64")[:: 1 if platform.machine() == "x86_64" else -1]


@pytest.fixture
def export_for(path):
    def export(target, **options):
        main = Function(lambda x: x * 2, x=Tensor.empty(4))
        export_bundle(path, {"main": main}, target=target, **options)

    return export


def check_runs(path, device):
    model = tgrt.Bundle(path, device).instantiate()
    assert_array_equal(model(x=[1, 2, 3, 4])["output"], [2, 4, 6, 8])


@pytest.mark.parametrize(
    ("target", "keep_source", "name"),
    [
        (FOREIGN, True, "CPU"),
        ([FOREIGN, HERE], False, "CPU"),
        (["x86-64-windows", f"{HERE}-macos", f"{HERE}-linux"], False, "CPU"),
        ("x86-64-windows", True, "CPU"),
        (["sm_90", "sm_75"], False, "CUDA"),
        ("hexagonv65", False, "DSP:SIM"),
        ("opencl-source", True, "CL"),
    ],
)
def test_a_bundle_runs_where_a_binary_or_its_source_suits(
    export_for, path, opened, target, keep_source, name
):
    device = opened(name)
    export_for(target, keep_source=keep_source)
    check_runs(path, device)


@pytest.mark.parametrize("target", [FOREIGN, "x86-64-windows", "gfx1100"])
def test_a_foreign_bundle_with_no_source_names_what_it_needs(export_for, path, target):
    export_for(target, keep_source=False)
    with pytest.raises(tgrt.Error, match=target):
        check_runs(path, tgrt.Device("CPU"))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("pdp11", "x86-64-v3"),
        (["sm_90", "aarch64"], "of one kind"),
        ([], "of one kind"),
        ("opencl-source", "keep_source=True"),
    ],
)
def test_an_impossible_target_is_refused(export_for, target, message):
    with pytest.raises(ExportError, match=message):
        export_for(target, keep_source=False)


def test_64_bit_integers_keep_their_width_for_windows(path):
    main = Function(lambda x: (x << 33) + 2**40, x=Tensor.empty(2, dtype="int64"))
    export_bundle(path, {"main": main}, target="x86-64-windows")
    assert b"long long* restrict" in Path(path).read_bytes()
    model = tgrt.Bundle(path, tgrt.Device("CPU")).instantiate()
    assert_array_equal(model(x=[1, -1])["output"], [2**40 + 2**33, 2**40 - 2**33])


def test_beam_search_times_kernels_only_if_they_run_here(export_for, path, monkeypatch):
    searches = []

    def search(kernel, buffers, values, width, estimate):
        searches.append((buffers[0].device, width))
        return kernel

    monkeypatch.setattr("tinygrad.codegen.opt.search.beam_search", search)
    with Context(BEAM=2):
        with pytest.warns(UserWarning, match=f"without BEAM.*{FOREIGN}"):
            export_for(FOREIGN)
        export_for(HERE)
    assert searches == [("TGRT", 2)]
    check_runs(path, tgrt.Device("CPU"))


def test_kernels_with_one_name_stay_apart_and_equal_ones_are_shared(exported, manifest):
    model = exported(lambda x: (((x + 1).realize() * 3).realize() + 1).realize(), x=Tensor.empty(2))
    assert model(x=[0, 1])["output"].tolist() == [4, 7]
    assert (len(manifest()["modules"]), len(manifest()["functions"][0]["commands"])) == (2, 3)


def test_two_processes_write_the_same_bytes_with_or_without_workers(tmp_path):
    def export(number):
        path = tmp_path / f"{number}.tgrt"
        settings = {"PYTHONHASHSEED": str(number), "PARALLEL": str(number), "DEV": "CPU"}
        settings["PYTHONPATH"] = str(Path(tgrt.__file__).parent.parent)
        script = Path(__file__).with_name("chain.py")
        subprocess.run([sys.executable, script, path], env=os.environ | settings, check=True)
        return path.read_bytes()

    assert export(0) == export(1)
