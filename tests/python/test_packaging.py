"""Each way to install the package, from an empty folder with a clean environment.

The builds are given the library that `make` built, or a cargo that only reports it.
"""

import json
import os
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

import pytest

import tgrt_build

ROOT = Path(__file__).parents[2]
LIBRARY = ROOT / "build/lib/libtgrt.so"
PROGRAM = """
import tgrt
dev = tgrt.Device("CPU")
x = dev.array([20], "int32")
dev.compile("void add(int *x, int n) { *x += n; }", "add")(x, 22)
print(x.read()[0], *{line.split()[-1] for line in open("/proc/self/maps") if "libtgrt.so" in line})
"""


class Home:
    """An empty folder, with a new virtual environment that has no packages."""

    def __init__(self, folder):
        self.folder, self.python = folder, folder / "venv/bin/python"
        venv.create(folder / "venv", symlinks=True)

    def run(self, *command, **settings):
        clean = {"PATH": os.defpath, "HOME": str(self.folder)}
        options = {
            "cwd": self.folder,
            "env": clean | settings,
            "capture_output": True,
            "text": True,
        }
        return subprocess.run(command, timeout=120, **options)

    def pip(self, *args, **settings):
        command = ["--python", self.python, "install", "--no-index", "--no-compile", *args]
        return self.run(sys.executable, "-m", "pip", *command, **settings)

    def install(self, *args, **settings):
        """Installs the package, runs a kernel, and returns the path of the library that it used."""
        done = self.pip("--no-deps", *args, **settings)
        assert done.returncode == 0, done.stdout + done.stderr
        done = self.run(self.python, "-c", PROGRAM)
        assert (done.returncode, done.stderr) == (0, "")
        answer, library = done.stdout.split()
        assert answer == "42"
        return Path(library)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.fixture
def sdist(tmp_path):
    return tmp_path / tgrt_build.build_sdist(str(tmp_path))


def test_a_wheel_holds_the_library_and_is_the_same_each_time(home, monkeypatch):
    monkeypatch.setenv("TGRT_LIB", str(LIBRARY))
    wheel = home.folder / tgrt_build.build_wheel(str(home.folder))
    assert wheel.name.endswith(f"-py3-none-linux_{os.uname().machine}.whl")
    library = home.install(wheel)
    assert library.is_relative_to(home.folder)
    assert library.with_name("py.typed").exists()
    before = wheel.read_bytes()
    tgrt_build.build_wheel(str(home.folder))
    assert wheel.read_bytes() == before


def test_a_library_that_needs_a_newer_glibc_gets_no_manylinux_tag(tmp_path, monkeypatch):
    monkeypatch.setenv("TGRT_LIB", str(LIBRARY))
    with pytest.raises(SystemExit, match=r"needs glibc 2\.\d+, not 2\.5"):
        tgrt_build.build_wheel(str(tmp_path), {"glibc": "2.5"})


def test_a_checkout_installs_with_what_cargo_builds(home):
    cargo, report = home.folder / "cargo", json.dumps({"filenames": [str(LIBRARY)]})
    cargo.write_text(f"#!{sys.executable}\nprint({report!r})\n")
    cargo.chmod(0o755)
    assert home.install(ROOT, CARGO=str(cargo)).is_relative_to(home.folder)


def test_an_editable_install_uses_the_checkouts_library(home):
    assert home.install("--editable", ROOT) == LIBRARY.resolve()


def test_an_sdist_installs_and_has_what_cargo_needs(home, sdist):
    assert home.install(sdist, TGRT_LIB=str(LIBRARY)).is_relative_to(home.folder)
    with tarfile.open(sdist) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    sources = {str(path.relative_to(ROOT)) for path in (ROOT / "src").rglob("*.*")}
    assert packed >= sources | {"Cargo.toml", "Cargo.lock", "build.rs"}
    home.run("tar", "xf", sdist).check_returncode()
    manifest = home.folder / tgrt_build.STEM / "Cargo.toml"
    read_workspace = ["cargo", "metadata", "--format-version=1", "--no-deps", "--offline"]
    subprocess.run([*read_workspace, "--manifest-path", manifest], cwd=ROOT, check=True)


def test_a_git_repository_installs(home, sdist):
    git = ["git", "-C", tgrt_build.STEM, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    home.run("tar", "xf", sdist).check_returncode()
    for command in ["init"], ["add", "."], ["commit", "-m", "Start"]:
        home.run(*git, *command).check_returncode()
    url = f"git+file://{home.folder / tgrt_build.STEM}"
    assert home.install(url, TGRT_LIB=str(LIBRARY)).is_relative_to(home.folder)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("CARGO", "/absent/cargo", "install Rust"),
        ("CARGO", "false", "could not build"),
        ("TGRT_LIB", "/absent/libtgrt.so", "cannot read TGRT_LIB"),
        ("TGRT_LIB", sys.executable, "is not libtgrt"),
    ],
)
def test_a_build_that_cannot_work_says_why(tmp_path, monkeypatch, name, value, message):
    monkeypatch.delenv("TGRT_LIB", raising=False)
    monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit, match=message):
        tgrt_build.build_wheel(str(tmp_path))
