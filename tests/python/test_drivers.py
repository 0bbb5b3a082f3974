"""Features that need a driver: OpenCL on PoCL, and CUDA on the stand-in."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def need(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing")


def test_opencl_takes_local_memory_vectors_images_and_native_handles(script):
    need("CL" in script("print(tgrt.devices())"), "an OpenCL device")
    body = f"""
        import numpy as np
        source = {(Path(__file__).parent / "kernels/basics.cl").read_text()!r}
        cl = tgrt.Device("CL")
        x, reverse = cl.array(np.arange(4, dtype=np.float32)), cl.compile(source, "reverse")
        reverse(x, tgrt.Local(16), np.float32([2, 1]), grid=tgrt.Grid(1, 4))
        print(x.numpy())
        guest = tgrt.Device.adopt("CL", cl.info.native_context, cl.info.native_device)
        queue = guest.adopt_queue(cl.queue.native)
        queue.fill(guest.adopt_buffer(x.info.native, 8, owner=x).as_array("float32"), 9)
        queue.sync()
        print(x.numpy())
        image = cl.image(3, 2)
        image.write(np.arange(24, dtype=np.float32))
        cl.compile(source, "pixel")(x, image, 2, 1)
        print(x.numpy(), image.numpy().shape)
    """
    assert script(body).splitlines() == [
        "[7. 5. 3. 1.]",
        "[9. 9. 3. 1.]",
        "[20. 21. 22. 23.] (2, 3, 4)",
    ]


def test_a_gpu_copies_host_arrays_and_shares_its_own_through_dlpack(script):
    driver = ROOT / "build/sim/libcuda.so.1"
    need(driver.exists(), "the stand-in for CUDA")
    body = """
        import numpy as np
        gpu, host = tgrt.Device("CUDA"), np.arange(4, dtype=np.float32)
        x = gpu.array(host)
        shared = gpu.from_dlpack(x)
        gpu.queue.fill(shared.view(8).as_array("float32"), 9)
        shared.close()
        print(x.__dlpack_device__(), x.numpy(), host)
    """
    assert script(body, TGRT_CUDA_LIB=str(driver)) == "(2, 0) [0. 1. 9. 9.] [0. 1. 2. 3.]"
