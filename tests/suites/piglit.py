"""piglit's OpenCL program tests. A file's build is one test, and each of its launches another."""

import os
import re
import subprocess

import numpy as np
from piglit_format import is_set, mismatch, parse, parse_argument
from workers import TOOLS, build, device, environment

import tgrt

FOLDER = next(TOOLS.glob("piglit/usr/lib/*/piglit"), TOOLS / "piglit")
TARGETS = ["CPU", "CUDA", "DSP:SIM"]
SAMPLER_PROPERTIES = ("normalized_coords", "addressing_mode", "filter_mode")


def files():
    folders = [FOLDER / "tests/cl/program", FOLDER / "generated_tests/cl"]
    paths = [path for folder in folders for path in folder.rglob("*")]
    return sorted(str(p.relative_to(FOLDER)) for p in paths if p.suffix in (".cl", ".program_test"))


def _binary(target, program):
    return build(target, program.source, program.flags)


def check_build(target, file):
    program = parse(FOLDER / file)
    os.chdir(FOLDER)
    try:
        _binary(target, program)
    except tgrt.CompileError:
        if not is_set(program.settings, "expect_build_fail"):
            raise
    else:
        assert not is_set(program.settings, "expect_build_fail"), "the build should have failed"


def _argument(dev, argument, data):
    if argument.kind == "sampler":
        normalized, addressing, filtering = (argument.properties[p] for p in SAMPLER_PROPERTIES)
        return tgrt.Sampler(
            address=addressing.lower(),
            filter=filtering.lower(),
            normalized=normalized in ("1", "true"),
        )
    if data is None:
        return None
    if argument.kind == "value":
        return data.tobytes()
    if argument.kind == "buffer":
        # A few tests run past the end of their buffers, and rely on drivers to round sizes up.
        return dev.array(data.tobytes() + bytes(256)).view(0, data.nbytes)
    width, height = (int(argument.properties[f"image_{side}"]) for side in ("width", "height"))
    channels = argument.properties["image_channel_order"].upper()
    normalized = "NORM" in argument.properties["image_channel_data_type"].upper()
    image = dev.image(width, height, data.dtype, channels=channels, normalized=normalized)
    image.write(data.reshape(image.shape))
    return image


def _grid(launch):
    items, local = launch.sizes("global_size", 1), launch.sizes("local_size", 1)
    offset = launch.sizes("global_offset", 0) or ()
    return tgrt.Grid(items, local or (), nd_range=bool(local), items=not local, offset=offset)


def check_launch(target, file, index):
    program, dev = parse(FOLDER / file), device(target)
    launch = program.launches[index]
    kernel = dev.kernel(_binary(target, program), launch.settings["kernel_name"])
    inputs, outputs = ([*map(parse_argument, texts)] for texts in (launch.inputs, launch.outputs))
    args = {given.index: _argument(dev, given, given.data) for given in inputs}
    for output in outputs:
        if output.index not in args:
            # Every bit starts wrong, so a missing store cannot pass.
            wrong = (~output.data.view(np.uint8)).view(output.data.dtype)
            args[output.index] = _argument(dev, output, wrong)
    for position, param in enumerate(kernel.params or ()):
        # Tests of local memory pass NULL, with the size of a pointer.
        if param.kind == "local" and args[position] is None:
            args[position] = tgrt.Local(np.dtype(np.intp).itemsize)
    kernel(*(args[position] for position in sorted(args)), grid=_grid(launch))
    for output in outputs:
        found = np.frombuffer(args[output.index].read(), output.data.dtype)
        problem = mismatch(output, found.reshape(output.data.shape))
        if is_set(launch.settings, "expect_test_fail"):
            assert problem, "the results should have differed"
        else:
            assert not problem, problem


def _test_name(index, launch):
    return f"{index}: {launch.settings['name']}"


def run(worker, file):
    """Returns the name of each test in a file, with the reason that it failed or None."""
    results = {"build": worker.failure(check_build, file)}
    for index, launch in enumerate(parse(FOLDER / file).launches):
        failure = results["build"] or worker.failure(check_launch, file, index)
        results[_test_name(index, launch)] = failure
    return results


def passed_by_peers(file):
    """Returns the tests that PoCL passes.

    piglit's own program runs them, so that a mistake in libtgrt or in this module cannot excuse a
    failure.
    """
    report = subprocess.run(
        [FOLDER / "bin/cl-program-tester", file],
        cwd=FOLDER,
        env=os.environ | environment("PoCL") | {"LD_LIBRARY_PATH": FOLDER / "lib"},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=1200,
    )
    assert "Portable Computing Language" in report.stdout or "PIGLIT" in report.stdout, report
    launches = parse(FOLDER / file).launches
    results = re.findall(r'^PIGLIT: {"subtest": .* : "(\w+)"}}', report.stdout, re.M)
    passed = {_test_name(i, launches[i]) for i, result in enumerate(results) if result == "pass"}
    return passed | ({"build"} if passed or '{"result": "pass"' in report.stdout else set())
