"""Fixtures for the tests of the ggml backend. Tests marked `long` run only with LLAMA_FULL=1."""

import llama_programs
import pytest


def pytest_collection_modifyitems(config, items):
    if not llama_programs.FULL:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture
def drive(tmp_path_factory):
    """Runs driver.cpp, with a new folder for each run."""
    return lambda *args, **settings: llama_programs.drive(
        tmp_path_factory.mktemp("driver"), *args, **settings
    )
