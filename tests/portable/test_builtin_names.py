"""Built-ins resolve through macros and headers, yield to a source's own names, or are refused."""

import numpy as np
import pytest

import tgrt


def result(device, source, entry="k", flags=()):
    out = device.array(np.float32([3, 4]), copy=True)
    device.compile(source, entry, language="opencl", flags=flags)(out, grid=tgrt.Grid(1, 1))
    return out.numpy()[0]


def kernel(body, name="k"):
    return f"kernel void {name}(global float *p) {{ {body}; }}"


@pytest.mark.parametrize("name", ["dot", "length", "step", "select"])
def test_a_kernel_may_have_the_name_of_a_built_in(cpu, name):
    source = kernel("p[0] = distance(vload2(0, p), (float2)0)", name)
    assert result(cpu, source, name) == 5


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "float dot = 2, length = 3, a = 1, n = 0, T = 1; p[0] = dot + length * a + n * T"),
        ("constant float a = 5, n = 0, T = 1;", "p[0] = max(a, n * T)"),
        ("typedef float length; enum { sign = 5, BUILTIN };", "p[0] = min((length)sign, 9.f)"),
        ("float dot(float x, float y) { return x + y; }", "p[0] = dot(1, min(p[1], 9.f))"),
        ("int mix(int x) { return x + 2; }", "p[0] = mix(p[0])"),
        ("#define min(a, b) 5\n#define T 0\n", "p[0] = clamp(p[0], min(0, 0.f) + T + 0.f, 9.f)"),
    ],
)
def test_a_source_may_give_the_names_its_own_meaning(cpu, before, body):
    assert result(cpu, before + kernel(body)) == 5


def test_macros_from_flags_do_not_reach_the_built_ins(cpu):
    names = ["a", "n", "T", "x", "p", "i", "dot", "step", "sqrt", "BUILTIN", "LANES"]
    source = "kernel void k(global float *q) { q[0] = length(vload2(0, q)) + %s; }"
    flags = [f"-D{name}=1" for name in names]
    assert result(cpu, source % "+".join(names), flags=flags) == 5 + len(names)


def test_a_built_in_is_found_by_pasting_from_a_flag_or_in_a_header(cpu, tmp_path):
    (tmp_path / "helper.h").write_text("float size(float2 v) { return length(v); }")
    source = '#include "helper.h"\n#define LOAD(n) vload##n\n'
    source += kernel("p[0] = LARGER(size(LOAD(2)(0, p)), 1.f)")
    assert result(cpu, source, flags=["-I", str(tmp_path), "-DLARGER=max"]) == 5


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (kernel("atomic_add(p, 1)"), "atomic_add"),
        (kernel("p[0] = get_default_queue()"), "get_default_queue"),
        (kernel("p[0] = max(p[0], 1.0, 2)"), "no matching function for call to 'max'"),
        (kernel("p[0] = min(1, 2L)"), "call to 'min' is ambiguous"),
    ],
)
def test_what_is_unsupported_is_a_compile_error_that_names_it(cpu, source, named):
    with pytest.raises(tgrt.CompileError) as caught:
        cpu.compile(source, "k", language="opencl")
    # clang also quotes the source, which proves nothing.
    said = [line for line in str(caught.value).splitlines() if " | " not in line]
    assert named in "\n".join(said)


def test_a_vector_whose_width_is_in_no_name_finds_its_overload(cpu):
    assert result(cpu, kernel("p[0] = max(vload2(0, p).s01010101, 5.f).s7")) == 5
