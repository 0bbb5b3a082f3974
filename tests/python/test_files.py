"""Files, shared memory, bulk loads and safetensors."""

import uuid

import numpy as np
import pytest
from safetensors.numpy import save_file

import tgrt

WEIGHTS = {"layer.é": np.arange(6, dtype=np.float32).reshape(2, 3), "step": np.array(7, np.int64)}


@pytest.fixture
def model(tmp_path):
    save_file(WEIGHTS, tmp_path / "model.safetensors", {"format": "np"})
    return tmp_path / "model.safetensors"


def test_a_file_is_written_mapped_and_loaded(dev, tmp_path):
    disk, reports = tgrt.Device(f"DISK:{tmp_path}/data"), []
    with pytest.raises(tgrt.NotFoundError):
        disk.alloc(4)
    file, target = disk.alloc(4, write_file=True), dev.alloc(4)
    file.write(b"abcd")
    disk.sync()
    assert (tmp_path / "data").read_bytes() == dev.map(file, prefault=True).memory() == b"abcd"
    halves = [(target.view(0, 2), file.view(2)), (target.view(2), file.view(0, 2))]
    tgrt.load(halves, lambda *report: reports.append(report))
    assert (target.read(), reports[0], reports[-1]) == (b"cdab", (0, 4), (4, 4))


def test_shared_memory_lasts_until_it_is_unlinked():
    name = f"DISK:shm:tgrt-test-{uuid.uuid4().hex}"
    tgrt.Device(name).alloc(2, write_file=True).write(b"hi")
    try:
        assert tgrt.Device(name).alloc(2).read() == b"hi"
    finally:
        tgrt.Device(name).unlink()
    with pytest.raises(tgrt.NotFoundError):
        tgrt.Device(name).alloc(2)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_model_is_a_mapping_of_arrays_that_outlive_it(dev, model, is_loaded):
    with tgrt.Tensors(model, dev if is_loaded else None) as tensors:
        assert (tensors.metadata, tensors.nbytes) == ({"format": "np"}, 32)
        assert "missing" not in tensors
        arrays = dict(tensors)
    assert arrays.keys() == WEIGHTS.keys()
    for name, expected in WEIGHTS.items():
        np.testing.assert_array_equal(arrays[name].numpy(), expected, strict=True)
        np.testing.assert_array_equal(dev.array(arrays[name]).numpy(), expected, strict=True)


def test_progress_that_raises_stops_the_load(dev, model):
    with pytest.raises(ZeroDivisionError):
        tgrt.Tensors(model, dev, lambda done, total: total / done)
    assert dev.pool.used_bytes == 0
    with pytest.raises(tgrt.NotFoundError, match="absent"):
        tgrt.Tensors(model.with_name("absent"), dev)
