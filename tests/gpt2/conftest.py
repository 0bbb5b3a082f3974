"""Fixtures for the gpt2 example. GPT2_PROGRAM names another build of it to test."""

import os
import subprocess
from pathlib import Path

import pytest
from gpt2_models import write_model

ROOT = Path(__file__).resolve().parents[2]


class Program:
    def __init__(self, path):
        self.path = path

    def run(self, *args, env=None, stdout=subprocess.PIPE):
        return subprocess.run(
            [self.path, *(arg if isinstance(arg, bytes) else str(arg).encode() for arg in args)],
            stdout=stdout,
            stderr=subprocess.PIPE,
            env=os.environ | (env or {}),
            timeout=600,
            check=False,
        )

    def output(self, *args, env=None):
        result = self.run(*args, env=env)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode()

    def generate(self, folder, prompt, count, env=None):
        text = self.output(folder, "--prompt", prompt, "--tokens", count, "--ids", env=env)
        return [int(word) for word in text.split()]

    def tokenize(self, folder, text, env=None):
        ids = self.output(folder, "--prompt", text, "--tokenize", env=env)
        return [int(word) for word in ids.split()]

    def error(self, *args, status=1):
        result = self.run(*args)
        assert (result.returncode, result.stdout) == (status, b""), result.stderr
        return result.stderr.decode()


@pytest.fixture(scope="session")
def gpt2():
    path = Path(os.environ.get("GPT2_PROGRAM", ROOT / "build/examples/gpt2"))
    assert path.exists(), f"{path} is missing; run `make`"
    return Program(path)


@pytest.fixture(scope="session")
def fetch_script():
    return ROOT / "scripts/fetch-model.sh"


@pytest.fixture(scope="session")
def skip_or_fail():
    """Skips a test whose requirement is missing. Under CI=true it fails the test instead."""
    return pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.fixture(scope="session")
def real_model(fetch_script, skip_or_fail):
    folder = ROOT / "build/models/gpt2"
    command = [fetch_script, "gpt2", folder]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        skip_or_fail(result.stderr.splitlines()[-1])
    return folder


@pytest.fixture
def tiny_model(tmp_path):
    write_model(tmp_path)
    return tmp_path
