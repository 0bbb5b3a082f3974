"""The tinygrad plug-in runs on each device, and tinygrad finds it once it is installed."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tinygrad

import tgrt_build

ROOT = Path(__file__).parents[2]
DEVICES = ["CL", "CPU", "CUDA", "DSP:SIM", "LLVM"]
# Its kernels are compiled together, and so in tinygrad's spawned workers.
MODEL = """
from tinygrad import Device, Tensor
from tinygrad.engine import worker
x = Tensor([1, 2, 3])
print(((x + 1).contiguous() * 2).tolist(), Device.DEFAULT, worker.worker_pool is not None)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs Python in an environment in which every test device can be opened."""
    script = 'eval "$(scripts/env.sh)" && env -0'
    listed = subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True)
    folder = tmp_path_factory.mktemp("tinygrad")
    environment = dict(entry.split("=", 1) for entry in listed.split("\0") if entry) | {
        "PYTHONPATH": str(ROOT / "python"),
        "DEV": "TGRT",
        "TGRT_DEVICE": "CPU",
        "CACHELEVEL": "0",
        "PARALLEL": "0",
    }

    def run(*args, python=sys.executable, **settings):
        options = {"cwd": folder, "env": environment | settings, "timeout": 300}
        options["env"] = {name: text for name, text in options["env"].items() if text is not None}
        return subprocess.run([python, *args], capture_output=True, text=True, **options)

    return run


def printed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def need(run, device):
    done = run("-c", "import tgrt; tgrt.Device()", TGRT_DEVICE=device)
    if "UnavailableError" in done.stderr and os.environ.get("CI") != "true":
        pytest.skip(done.stderr.splitlines()[-1])


@pytest.fixture(scope="module")
def on_devices(run):
    """Starts on_a_device.py for each device, two at a time: each mostly waits for a compiler."""
    command = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--capture=sys"]
    cases = Path(__file__).with_name("on_a_device.py")
    with ThreadPoolExecutor(2) as pool:
        yield {name: pool.submit(run, *command, cases, TGRT_DEVICE=name) for name in DEVICES}


@pytest.mark.parametrize("device", DEVICES)
def test_tinygrad_runs(run, on_devices, device):
    need(run, device)
    done = on_devices[device].result()
    assert " passed" in printed(done)
    # tinygrad frees nothing at exit, so the stand-in's list of leaks says nothing here.
    assert "stand-in: violation" not in done.stderr and "stand-in: fault" not in done.stderr


def test_hip_renders_and_compiles(run):
    """Only compiles and loads, because the HIP stand-in cannot run AMD code."""
    need(run, "HIP")
    program = """
import tgrt.tinygrad
from tgrt.tinygrad._renderers import renderer_for
from tinygrad import Device, Tensor, dtypes
from tinygrad.codegen import to_program
x = Tensor.empty(32, 32, dtype=dtypes.half)
ast = (x @ x).cast(dtypes.bfloat16).sqrt().schedule_linear().src[-1].src[0]
Device.default.runtime(to_program(ast, Device.default.renderer).to_elf())
for renderer in Device.default.renderer, renderer_for("HIP", "gfx942:xnack-"):
    program = to_program(ast, renderer)
    print(tgrt.Binary.from_bytes(program.src[3].arg).target, "__WMMA" in program.src[2].arg)
"""
    assert printed(run("-c", program, TGRT_DEVICE="HIP")) == "gfx1100 True\ngfx942 True"


def test_an_import_registers_the_device_for_compile_workers_too(run):
    done = run("-c", "import tgrt.tinygrad" + MODEL, PARALLEL="2")
    assert printed(done) == "[4, 6, 8] TGRT True"


def test_only_captures_on_tgrt_stay_whole_and_no_setting_changes(run):
    program = """
import os
from tinygrad import Context, Tensor, TinyJit
from tinygrad.helpers import ContextVar

def settings():
    return dict(os.environ), {key: repr(var.value) for key, var in ContextVar._cache.items()}

def graphs(device):
    @TinyJit
    def chain(x):
        for _ in range(40):
            x = (x + 1).realize()
        return x
    for _ in range(2):
        chain(Tensor.empty(1, device=device).realize())
    return [len(call.src[0].src[0].src) for call in chain.captured.linear.src]

before = settings()
import tgrt.tinygrad
print(graphs("TGRT"), graphs("NULL"), settings() == before)
with Context(JIT_BATCH_SIZE=16):
    print(graphs("TGRT"))
"""
    assert printed(run("-c", program)) == "[40] [32, 8] True\n[16, 24]"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"TGRT_DEVICE": f"DISK:{__file__}"}, "cannot run on DISK; it can on CPU"),
        ({"DEV": "TGRT:PTX"}, "CPU has no renderer PTX; it has C, LLVM"),
    ],
)
def test_a_device_that_cannot_work_says_why(run, settings, message):
    done = run("-c", "import tgrt.tinygrad" + MODEL, **settings)
    assert message in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("version", "message"),
    [("0.11.0", "is tinygrad 0.11.0"), ("0.14.0", "this one differs: No module named")],
)
def test_another_tinygrad_is_refused_with_what_to_install(run, tmp_path, version, message):
    (tmp_path / "tinygrad").mkdir()
    (tmp_path / "tinygrad/__init__.py").touch()
    (info := tmp_path / f"tinygrad-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: tinygrad\nVersion: {version}\n")
    done = run("-c", "import tgrt.tinygrad", PYTHONPATH=f"{tmp_path}:{ROOT / 'python'}")
    last = done.stderr.splitlines()[-1]
    assert last.startswith("ImportError: tgrt.tinygrad works with tinygrad 0.14.0")
    assert message in last and last.endswith("run `pip install tinygrad==0.14.0`")


@pytest.fixture(scope="module")
def installed(run, tmp_path_factory):
    """Runs Python in an environment that has only tinygrad and the wheel."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TGRT_LIB", str(ROOT / "build/lib/libtgrt.so"))
        zipfile.ZipFile(folder / tgrt_build.build_wheel(str(folder))).extractall(packages)
    (packages / "tinygrad").symlink_to(Path(tinygrad.__file__).parent)
    options = {"python": folder / "bin/python", "PYTHONPATH": "", "PARALLEL": "2"}
    return lambda *args, **settings: run(*args, **options | settings)


def test_the_wheels_hook_runs_a_model_that_never_mentions_tgrt(installed, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    assert printed(installed(tmp_path / "model.py")) == "[4, 6, 8] TGRT True"


def test_the_hook_imports_nothing_into_other_programs(installed):
    program = """
import importlib.util, sys
print(importlib.util.find_spec("absent"), [m for m in sys.modules if "tgrt" in m or "tiny" in m])
"""
    assert printed(installed("-c", program)) == "None []"


@pytest.mark.parametrize("start", ["", "import tgrt.tinygrad"], ids=["hook", "import"])
def test_work_on_tinygrads_own_cpu_needs_no_plain_clang(run, installed, tmp_path, start):
    if not (clang := shutil.which("clang-19")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no clang-19")
    (tmp_path / "clang-19").symlink_to(clang)
    program = """
import os
from tinygrad import Tensor
from tinygrad.engine import worker
from tinygrad.nn.state import safe_load, safe_save
print(Tensor.arange(3).tolist())
print(((Tensor.arange(3) + 1).clone("CPU") * 2).tolist(), worker.worker_pool is not None)
print(Tensor([1, 2]).shard(("TGRT", "TGRT:1"), 0).tolist())
safe_save({"x": Tensor([7])}, "saved.safetensors")
print(safe_load("saved.safetensors")["x"].tolist(), os.environ.get("CC"))
"""
    done = (run if start else installed)(
        "-c", start + program, PATH=str(tmp_path), CC=None, TGRT_CC=None, PARALLEL="1"
    )
    assert printed(done) == "[0, 1, 2]\n[2, 4, 6] True\n[1, 2]\n[7] None"
