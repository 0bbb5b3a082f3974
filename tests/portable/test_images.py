"""Images and samplers, compared with a model of the specification. PoCL checks the model too."""

import functools
import gc
import itertools
from pathlib import Path

import image_model as model
import numpy as np
import pytest
from conftest import NEWEST_CLANG, OLDEST_CLANG, STAND_IN, ZIG, compiling_with, open_device

import tgrt

SOURCE = (Path(__file__).parent / "kernels/images.cl").read_text()
SIZES = {
    "1d": (5, 1, 1),
    "1d_buffer": (5, 1, 1),
    "1d_array": (5, 1, 3),
    "2d": (5, 4, 1),
    "2d_array": (5, 4, 3),
    "3d": (5, 4, 3),
}
SAMPLERS = [
    (address, linear, normalized)
    for address in ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
    for linear in (False, True)
    for normalized in (False, True)
    if normalized or "repeat" not in address
]
NORMALIZED = [(dtype, True) for dtype in ("int8", "int16", "uint8", "uint16")]
INTEGERS = [(f"{sign}int{bits}", False) for sign in ("", "u") for bits in (8, 16, 32)]
FLOATS = [("float16", False), ("float32", False)]
# Each type's code is its place here.
TYPES = [*NORMALIZED, "RGB565", "RGB555", "RGB101010", *INTEGERS, *FLOATS]
FORMATS = [
    *itertools.product(["R", "A", "RG", "RA", "RGBA"], NORMALIZED + INTEGERS + FLOATS),
    *itertools.product(["BGRA", "ARGB"], [it for it in NORMALIZED + INTEGERS if "8" in it[0]]),
    *itertools.product(["INTENSITY", "LUMINANCE"], NORMALIZED + FLOATS),
    *itertools.product(["SRGBA", "SBGRA"], [("uint8", True)]),
    *itertools.product(["RGB565", "RGB555"], [("uint16", True)]),
    ("RGB101010", ("uint32", True)),
]


@pytest.fixture(scope="module", params=["CPU", "CUDA", "DSP:SIM"])
def device(request):
    return open_device(request.param, TGRT_CUDA_LIB=STAND_IN)


@functools.cache
def kernel(device, name):
    flags = [] if device.info.kind == "CL" else ["-cl-std=CL2.0"]
    return device.compile(SOURCE, name, language="opencl", flags=flags)


def items(count):
    return tgrt.Grid(count, items=True)


def image_of(device, kind, dtype="float32", **options):
    width, height, depth = SIZES[kind]
    return device.image(width, height, dtype, kind=kind, depth=depth, **options)


def random_image(device, kind, seed=0):
    """Returns an RGBA image, and its pixels."""
    image = image_of(device, kind)
    pixels = np.random.default_rng(seed).uniform(1, 2, image.shape).astype("f4")
    image.write(pixels)
    return image, pixels


def sampler_of(address, linear, normalized):
    return tgrt.Sampler(address, "linear" if linear else "nearest", normalized)


def coordinates(normalized, count=24):
    """Multiples of 1/16, so that the model's wider arithmetic picks the same pixels."""
    low, high = (-20, 37) if normalized else (-24, 104)
    at = np.random.default_rng(1).integers(low, high, (count, 4)) / 16
    at[:4] = np.array([0, 1, 0.5, 2.5])[:, None]
    return at.astype("f4")


def read(device, kind, image, sampler, at):
    out, facts = device.zeros((len(at), 3, 4), "float32"), device.zeros(3, "int32")
    kernel(device, f"read_{kind}")(
        out, facts, image, sampler, device.array(at), grid=items(len(at))
    )
    assert tuple(facts.numpy()) == SIZES[kind]
    return out.numpy()


def check_sampling(device, kind, samplers):
    image, pixels = random_image(device, kind)
    for how in samplers:
        _, linear, normalized = how
        at = coordinates(normalized)
        got = read(device, kind, image, sampler_of(*how), at)
        expected = [model.sample(pixels, "array" in kind, each, *how) for each in at]
        np.testing.assert_allclose(got[:, 0], expected, rtol=1e-6, err_msg=str(how))
        if not linear and not normalized:
            expected = [model.sample(pixels, "array" in kind, each, *how) for each in np.floor(at)]
            np.testing.assert_array_equal(got[:, 1], expected, err_msg=str(how))


@pytest.mark.parametrize("kind", ["1d", "1d_array", "2d", "2d_array", "3d"])
def test_every_sampler_reads_what_the_specification_says(device, kind):
    check_sampling(device, kind, SAMPLERS)


def test_a_driver_takes_the_same_images_and_samplers_and_agrees_with_the_model(pocl):
    check_sampling(pocl, "3d", [how for how in SAMPLERS if how[0] != "none"])
    check_format(pocl, "ARGB", "int8", True)
    values = np.arange(20, dtype="f4").reshape(5, 4)
    over_a_buffer = image_of(pocl, "1d_buffer", buffer=pocl.array(values))
    np.testing.assert_array_equal(over_a_buffer.numpy(), values)


@pytest.mark.parametrize("kind", ["1d_array", "2d", "3d"])
def test_no_coordinate_reads_outside_the_image(device, kind):
    """The image is ones, and is surrounded by other values in its buffer."""
    width, height, depth = SIZES[kind]
    memory = np.full((depth + 2, height + 1, width + 1, 4), 1e6, "f4")
    memory[1:-1, :height, :width] = 1
    rows, slices = memory.strides[1], memory.strides[0]
    buffer = device.array(memory).view(slices, depth * slices)
    image = image_of(device, kind, buffer=buffer, row_pitch=rows, slice_pitch=slices)
    extremes = [np.nan, np.inf, -np.inf, 3e38, -3e38, 2**31, -(2**31), -1e-9, -1, 0, 1, 3, 4, 5]
    at = np.random.default_rng(2).choice(extremes, (64, 4)).astype("f4")
    for how in SAMPLERS:
        got = read(device, kind, image, sampler_of(*how), at)
        assert not (got > 1.001).any(), how
    whole = np.nan_to_num(np.floor(at[:, : image_rank(kind)]))
    is_inside = ((whole >= 0) & (whole < image.shape[-2::-1])).all(axis=1)
    assert is_inside.any()
    np.testing.assert_array_equal(got[:, 2, 0], is_inside)


def image_rank(kind):
    return int(kind[0]) + ("array" in kind)


def test_each_type_of_image_is_written_inside_its_edges_only(device):
    at = np.array(list(itertools.product(range(-1, 6), range(-1, 5), range(-1, 4), [0])), "i4")
    numbers = 1 + np.arange(len(at)).reshape(7, 6, 5).T[1:4, 1:5, 1:6]
    buffers = {kind: device.zeros((5, 5, 6), "uint16") for kind in SIZES}
    options = {"channels": "R", "row_pitch": 12, "slice_pitch": 60}
    images = [
        image_of(device, kind, "uint16", buffer=buffer.view(60, 180), **options)
        for kind, buffer in buffers.items()
    ]
    kernel(device, "write_each")(*images, device.array(at), grid=items(len(at)))
    for (kind, (width, height, depth)), image in zip(SIZES.items(), images, strict=True):
        expected = np.zeros((5, 5, 6), "u2")
        expected[1 : 1 + depth, :height, :width] = numbers[:depth, :height]
        np.testing.assert_array_equal(buffers[kind].numpy(), expected, err_msg=kind)
        assert image.numpy().ravel().tolist() == numbers[:depth, :height].ravel().tolist()


@pytest.mark.parametrize(("width", "height"), [(4, 4), (1 << 16, 80)], ids=["small", "large"])
def test_a_padded_image_is_copied_to_and_from_its_own_buffer(device, width, height):
    size, pitch = width * height, 2 * width
    before = np.random.default_rng(4).integers(0, 256, 2 * size, "u1")
    buffer = device.array(before, copy=True)
    image = device.image(width, height, "uint8", channels="R", buffer=buffer, row_pitch=pitch)
    expected = before.copy()
    rows = expected.reshape(height, pitch)[:, :width]
    device.queue.copy(image.view(), buffer.view(0, size))
    rows[:] = before[:size].reshape(height, width)
    assert np.array_equal(buffer.numpy(), expected)
    device.queue.copy(buffer.view(size, size), image.view())
    expected[size:] = rows.flatten()
    assert np.array_equal(buffer.numpy(), expected)


def test_a_padded_image_is_written_from_the_host_address_of_its_buffer(cpu):
    buffer = cpu.array(np.arange(32, dtype="u1"))
    image = cpu.image(4, 4, "uint8", channels="R", buffer=buffer, row_pitch=8)
    image.view().write(buffer.view(0, 16).memory())
    assert image.numpy().ravel().tolist() == list(range(16))


@pytest.mark.parametrize("row_pitch", [4, 8])
def test_a_load_keeps_its_order_where_an_image_shares_a_buffer(cpu, tmp_path, row_pitch):
    """Reads of files come last, unless the load finds an overlap."""
    (tmp_path / "pixels").write_bytes(bytes(range(32)))
    file = tgrt.Device(f"DISK:{tmp_path / 'pixels'}").alloc(32)
    buffer, out = cpu.zeros(32, "uint8"), cpu.zeros(16, "uint8")
    image = cpu.image(4, 4, "uint8", channels="R", buffer=buffer, row_pitch=row_pitch)
    tgrt.load([(buffer, file), (out, image.view())])
    assert out.numpy().tolist() == [row_pitch * y + x for y in range(4) for x in range(4)]


def check_format(device, order, dtype, normalized, count=16):
    random = np.random.default_rng(3)
    options = {"channels": order, "normalized": normalized}
    source, target = (device.image(width, 1, dtype, **options) for width in (count, count + 1))
    is_float = normalized or "float" in dtype
    suffix, result = (0, "f4") if is_float else (2, "u4") if dtype[0] == "u" else (1, "i4")
    if "float" in dtype:
        pixels = (random.normal(size=source.shape) * 10.0 ** random.integers(-7, 4)).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        pixels = random.integers(limits.min, limits.max, source.shape, dtype, endpoint=True)
        pixels[0, :3] = np.array([limits.min, limits.max, 3])[:, None]
    if is_float:
        colours = random.uniform(-1.2, 1.2, (count + 1, 4)).astype("f4")
        colours[:8] = np.array([np.nan, np.inf, -np.inf, 1, -1, 0.5, 1e-3, 1e-6])[:, None]
    else:
        colours = random.integers(1 << 32, size=(count + 1, 4)).astype(result)
        colours >>= random.integers(32, size=colours.shape).astype(result)
    source.write(pixels)
    got, codes = device.zeros((count + 1, 4), "uint32"), device.zeros(2, "int32")
    written = device.array(colours.view("u4"))
    kernel(device, "convert")(got, codes, source, target, written, suffix, grid=items(count + 1))

    name = f"{order} {dtype} {normalized}"
    type_code = 0x10D0 + TYPES.index(order if order in TYPES else (dtype, normalized))
    assert tuple(codes.numpy()) == (model.ORDERS[order][0], type_code), name
    # The border is the colour of a pixel of zeros.
    expected = model.decode(np.concatenate([pixels[0], 0 * pixels[0, :1]]), order, normalized)
    got, tolerance = got.numpy().view(result), 1e-6 if order[0] == "S" else 1.5e-7 * normalized
    np.testing.assert_allclose(got, expected, rtol=tolerance, err_msg=name)
    np.testing.assert_array_equal(got[abs(expected) == 1], expected[abs(expected) == 1], name)
    expected = model.encode(colours, order, dtype, normalized)
    np.testing.assert_array_equal(target.numpy()[0], expected, err_msg=name)


def test_every_format_is_converted_as_the_specification_says(device):
    for order, (dtype, normalized) in FORMATS:
        check_format(device, order, dtype, normalized)


def test_work_items_may_pass_different_images_and_samplers_to_a_function(device):
    (even, first), (odd, second) = (random_image(device, "2d", seed) for seed in (4, 5))
    at, out, how = coordinates(True), device.zeros((24, 4), "float32"), ("clamp", False, True)
    kernel(device, "choose")(out, even, odd, sampler_of(*how), device.array(at), grid=items(24))
    expected = [
        model.sample(second, False, each, *how)
        if index % 2
        else model.sample(first, False, each, "repeat", True, True)
        for index, each in enumerate(at)
    ]
    np.testing.assert_allclose(out.numpy(), expected, rtol=1e-6)


def test_half_and_depth_images_are_read_and_written_in_place(device):
    values = np.arange(20, dtype="f2").reshape(5, 4)
    sums, depths = device.image(5, 1, "float16"), device.image(5, 1, channels="DEPTH")
    sums.write(values[None] / 4)
    depths.write(values[None, :, :1].astype("f4"))
    halves = image_of(device, "1d_buffer", "float16", buffer=device.array(values))
    gc.collect()
    # The image must have kept its buffer out of the pool.
    other = device.zeros((5, 4), "float16")
    kernel(device, "add_in_place")(sums, halves, depths, grid=items(5))
    np.testing.assert_array_equal(sums.numpy()[0], values * 1.25 + other.numpy())
    np.testing.assert_array_equal(depths.numpy().ravel(), values[:, 0] / 2)


def test_a_graph_takes_an_image_of_any_size_and_a_sampler_as_parameters(device):
    at, out = coordinates(True), device.zeros((24, 4), "float32")
    fixed, fixed_pixels = random_image(device, "2d")
    recorder = device.record()
    arguments = out, fixed, recorder.buffer(0), recorder.scalar(), device.array(at)
    kernel(device, "choose")(*arguments, grid=items(24), queue=recorder)
    graph = recorder.end()
    fixed.close()
    for width, how in (3, ("clamp", True, True)), (7, ("mirrored_repeat", False, True)):
        image = device.image(width, 2, "uint8", normalized=True)
        pixels = np.random.default_rng(width).integers(256, size=image.shape, dtype="u1")
        image.write(pixels)
        graph(image, sampler_of(*how))
        expected = [model.sample(pixels / 255, False, each, *how) for each in at[1::2]]
        np.testing.assert_allclose(out.numpy()[1::2], expected, rtol=1e-6)
        expected = model.sample(fixed_pixels, False, at[0], "repeat", True, True)
        np.testing.assert_allclose(out.numpy()[0], expected, rtol=1e-6)
    with pytest.raises(tgrt.InvalidArgumentError, match="parameter 0 takes an image, but a buffer"):
        graph(out, tgrt.Sampler())
    with pytest.raises(tgrt.InvalidArgumentError, match=r"parameter 1 .* needs normalized"):
        graph(image, tgrt.Sampler("repeat"))


@pytest.mark.parametrize("role", ["arena", "input"])
def test_a_bundle_that_passes_a_tensor_as_an_image_is_refused(cpu, tmp_path, role):
    [binary] = tgrt.compile_binaries(["kernel void k(image2d_t i) {}"], cpu, language="opencl")
    tensor = {"role": role, "dtype": "F32", "shape": [4]}
    launch = {"module": 0, "entry": "k", "groups": [1], "args": [{"tensor": [0, 0]}]}
    manifest = {
        "modules": [{"binaries": [0]}],
        "tensors": [tensor | ({"name": "x", "function": 0} if role == "input" else {})],
        "functions": [{"name": "f", "commands": [{"launch": launch}]}],
    }
    tgrt.Bundle.write(tmp_path / "f.tgrt", manifest, [cpu.wrap(bytes(binary))])
    with pytest.raises(tgrt.Error, match="takes an image, but a buffer was passed"):
        tgrt.Bundle(tmp_path / "f.tgrt", cpu).instantiate()(x=np.zeros(4, "f4"))


def test_a_launch_names_the_mistake_in_an_image_or_a_sampler(cpu):
    out, plane, nearest = cpu.zeros(4, "float32"), image_of(cpu, "2d"), tgrt.Sampler()
    choose, refused = kernel(cpu, "choose"), tgrt.InvalidArgumentError
    assert [(it.kind, it.read_only, it.dtypes) for it in choose.params[2:4]] == [
        ("image", True, ()),
        ("sampler", False, ()),
    ]
    for image, sampler, error, message in [
        (image_of(cpu, "3d"), nearest, refused, "takes an image2d_t, but an image3d_t was"),
        (image_of(cpu, "2d", channels="DEPTH"), nearest, refused, "but an image2d_depth_t was"),
        (bytes(32), nearest, TypeError, "takes an image"),
        (plane, 0x30, refused, "one addressing mode and one filter, not 0x30"),
        (plane, 0xA, refused, "one addressing mode and one filter, not 0xa"),
        (plane, 1.0, TypeError, "takes a tgrt.Sampler"),
        (plane, plane, TypeError, "takes a tgrt.Sampler"),
    ]:
        with pytest.raises(error, match=message):
            choose(out, plane, image, sampler, out)
    constant = image_of(cpu, "2d", buffer=cpu.wrap(bytes(1024)))
    choose(out, constant, constant, nearest, out)
    with pytest.raises(
        refused, match=r"to`\) is not read_only, but the image's buffer is read-only"
    ):
        kernel(cpu, "convert")(None, None, plane, constant, None, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "1d"}, r"5 x 4 x 1 .* limits of 1 x 1 x 1 to \d+ x 1 x 1"),
        ({"depth": 2}, "outside its type's limits"),
        ({"kind": "3d", "depth": 0}, "outside its type's limits"),
        ({"width": 1 << 20, "height": 1 << 11}, "too large"),
        ({"channels": "BGRA"}, "BGRA are I8 or U8, not F32"),
        ({"normalized": True}, "not normalized F32"),
        ({"channels": "DEPTH", "kind": "3d"}, "DEPTH image must be 2-D"),
        ({"row_pitch": 96}, "only to an image over a buffer"),
        ({"buffer": (0, 319)}, "320 bytes of rows do not fit in a buffer of 319"),
        ({"buffer": (8, 512)}, "aligned to 16 bytes"),
        ({"buffer": (0, 512), "row_pitch": 88}, "multiple of 16, and at least 80"),
        ({"buffer": (0, 512), "row_pitch": 1 << 63}, "too large|multiple of"),
        ({"buffer": (0, 999), "slice_pitch": 304}, "slices are 304 bytes apart"),
    ],
)
def test_an_impossible_image_is_refused_with_the_reason(cpu, options, message):
    if "buffer" in options:
        options = options | {"buffer": cpu.alloc(1024).view(*options["buffer"])}
    with pytest.raises(tgrt.Error, match=message):
        cpu.image(**{"width": 5, "height": 4} | options)


@pytest.mark.parametrize("compiler", [OLDEST_CLANG, NEWEST_CLANG, ZIG])
def test_each_compiler_makes_stored_binaries_that_take_images(cpu, compiler):
    """Each target and version of clang gives images and samplers pointer types of its own."""
    source = "#define ID get_global_id(0)\n" + SOURCE[SOURCE.index("constant sampler_t tiled") :]
    with compiling_with(compiler):
        binaries = [
            tgrt.compile_binaries([source], target, language="opencl")[0]
            for target in (cpu.info.architecture, "sm_80", "gfx90a")
        ]
    for device, binary in zip(
        [cpu, open_device("CUDA", TGRT_CUDA_LIB=STAND_IN)], binaries, strict=False
    ):
        (image, pixels), out = random_image(device, "2d"), device.zeros((2, 4), "float32")
        at = device.array(np.array([[0.1, 0.125, 0, 0], [2, 1, 0, 0]], "f4"))
        choose = device.kernel(tgrt.Binary.from_bytes(bytes(binary)), "choose")
        choose(out, image, image, tgrt.Sampler(), at, grid=items(2))
        np.testing.assert_allclose(out.numpy(), [pixels[0, 0], pixels[1, 2]], rtol=1e-6)
