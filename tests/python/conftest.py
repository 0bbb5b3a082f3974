"""Fixtures for the Python package's tests."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import tgrt

KERNELS = Path(__file__).parent / "kernels"
PRELUDE = f"""
import os, signal, sys, threading, time
import tgrt
dev = tgrt.Device("CPU")
def kernel(entry):
    with open({str(KERNELS / "basics.c")!r}) as source:
        return dev.compile(source.read(), entry)
"""

# This folder also tests an installed wheel, on any system. That leaves out the tests which need the
# tools and stand-in drivers of a checkout on Linux.
IS_CHECKOUT = Path(tgrt.__file__).parents[2] == KERNELS.parents[2]
NEED_CHECKOUT = ["declarations", "drivers", "packaging", "structure", "types"]
collect_ignore = [] if IS_CHECKOUT else [f"test_{name}.py" for name in NEED_CHECKOUT]


def pytest_collection_modifyitems(items):
    """Leaves out the tests whose markers say that they do not apply here."""
    applies = {"checkout": IS_CHECKOUT, "linux": sys.platform == "linux", "unix": os.name != "nt"}
    items[:] = [t for t in items if all(applies.get(mark.name, True) for mark in t.iter_markers())]


@pytest.fixture
def dev():
    with tgrt.Device("CPU") as device:
        yield device


@pytest.fixture
def source():
    return (KERNELS / "basics.c").read_text()


@pytest.fixture
def kernel(dev, source):
    return lambda entry: dev.compile(source, entry)


@pytest.fixture
def script():
    """Runs a program in a child process, with `dev` and `kernel` defined, and returns its output.

    The program must exit with status 0 and write nothing to standard error.
    """

    def run(body, **settings):
        package = {"PYTHONPATH": str(Path(tgrt.__file__).parent.parent)}
        done = subprocess.run(
            [sys.executable, "-c", PRELUDE + textwrap.dedent(body)],
            env=os.environ | package | settings,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run
