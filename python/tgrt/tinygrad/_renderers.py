"""Adapts tinygrad's renderers (its source generators) so that libtgrt compiles their output.

Nothing here opens a device. tinygrad rebuilds renderers in its compile workers, which may not open
one, and a model can be exported for a device that this machine lacks.
"""

import re
import struct
from collections.abc import Iterable
from typing import Any, ClassVar

from tinygrad.codegen.opt import tc
from tinygrad.device import CompileError, Compiler
from tinygrad.dtype import AddrSpace, DType, dtypes, float_to_bf16
from tinygrad.helpers import ALLOW_TF32, Target
from tinygrad.renderer import Renderer, cstyle, llvmir, ptx
from tinygrad.uop.ops import Ops, PatternMatcher, UOp, UPat

import tgrt


class _Compiler(Compiler):
    """Compiles to a serialized `tgrt.Binary`, through libtgrt's cache instead of tinygrad's."""

    def __init__(self, renderer: "TgrtRenderer") -> None:
        super().__init__()
        self._target, self._options = renderer.target.arch, renderer.options()

    def compile(self, src: str) -> bytes:
        try:
            return bytes(tgrt.compile_binaries([src], self._target, **self._options)[0])
        except tgrt.CompileError as error:
            raise CompileError(str(error)) from None

    def disassemble(self, lib: bytes) -> None:
        print(tgrt.Binary.from_bytes(lib).disassemble())


class TgrtRenderer(Renderer):
    """Listed before a tinygrad renderer as a base class, so that it looks for no compiler."""

    language: ClassVar[str]
    flags: ClassVar[tuple[str, ...]] = ()
    # The alignment that the source assumes of every buffer, beyond that of its elements.
    buffer_alignment: ClassVar[int] = 0
    # True if compiling needs an open device. A program's "binary" is then its source.
    needs_device: ClassVar[bool] = False

    def __init__(self, target: Target) -> None:
        self.target = target
        # Part of BEAM's cache key, so that results for different devices stay separate.
        self.suffix = f"{self.language} {target.arch}"
        self.compiler = Compiler() if self.needs_device else _Compiler(self)

    def options(self) -> dict[str, Any]:
        """Returns the keyword arguments for `tgrt.compile_binaries` and `Device.compile`."""
        return {
            "language": self.language,
            "flags": self.flags,
            "buffer_alignment": self.buffer_alignment,
        }


def _bfloat16_bits(constant: UOp) -> str:
    return f"{struct.unpack('<I', struct.pack('<f', float_to_bf16(constant.val)))[0] >> 16}u"


class _FunctionRenderer(TgrtRenderer):
    """For kernels that are plain functions. libtgrt links in the float conversions a CPU lacks."""

    def supported_dtypes(self) -> set[DType]:
        return set(Renderer.supported_dtypes(self)) - set(dtypes.fp8s)


class CRenderer(_FunctionRenderer, cstyle.ClangRenderer):
    """Renders C that accepts views at any offset, and avoids `__bf16`, which few compilers have.

    The source is the same for every system. It names no calling convention, and avoids `long`,
    which has 32 bits on Windows and Hexagon.
    """

    language = "c"
    flags: ClassVar[tuple[str, ...]] = ("-ffreestanding",)
    abi = ""
    kernel_typedef = "void"
    type_map: ClassVar = {
        **cstyle.ClangRenderer.type_map,
        dtypes.bfloat16: "unsigned short",
        dtypes.int64: "long long",
        dtypes.uint64: "unsigned long long",
    }
    string_rewrite = (
        PatternMatcher(
            [
                (UPat.cvar("c").cast(dtypes.bfloat16), lambda c: _bfloat16_bits(c)),
                (UPat.cvar("c").cast(dtypes.int64), lambda c: f"{c.val}ll"),
                (UPat.cvar("c").cast(dtypes.uint64), lambda c: f"{c.val % (1 << 64)}ull"),
            ]
        )
        + cstyle.ClangRenderer.string_rewrite
    )

    def render_vector_prefix(self, dt: DType, count: int) -> str:
        vector = self._render_dtype(dt, count, AddrSpace.REG)
        attributes = f"aligned({dt.itemsize}),ext_vector_type({count})"
        # clang packs a vector of `_Bool` into bits.
        element = "unsigned char" if dt == dtypes.bool else self.render_dtype(dt)
        return f"typedef {element} {vector} __attribute__(({attributes}));"


class HexagonRenderer(CRenderer):
    """Renders single-threaded C for Hexagon."""

    has_threads = False
    # tinygrad already unrolls by 128. If clang unrolls too, compiling a fill takes minutes.
    flags = (*CRenderer.flags, "-fno-unroll-loops")


class LLVMRenderer(_FunctionRenderer, llvmir.CPULLVMRenderer):
    """Renders LLVM IR that accepts views at any offset."""

    language = "llvm"
    # The target decides the calling convention, whichever system renders the source.
    abi = None
    _VECTOR_ACCESS = re.compile(r"^.*\b(?:load|store) (?:volatile )?<\d+ x .*$", re.MULTILINE)

    def render(self, uops: list[UOp]) -> str:
        source = super().render(uops).replace(" noalias align 32 ", " noalias ")
        return self._VECTOR_ACCESS.sub(r"\g<0>, align 1", source)


class OpenCLRenderer(TgrtRenderer, cstyle.OpenCLRenderer):
    """Renders OpenCL C. tinygrad reads the device's extensions from `target.arch`."""

    language = "opencl"
    needs_device = True


class _NvidiaRenderer(TgrtRenderer):
    buffer_alignment = 16

    def _generation(self) -> int:
        return int(re.sub(r"\D", "", self.target.arch))

    def _allowed(self, cores: list[Any]) -> list[Any]:
        """Drops TF32 tensor cores unless ALLOW_TF32. tinygrad does so only for its own devices."""
        return [core for core in cores if ALLOW_TF32 or core.dtype_in != dtypes.float]


class CUDARenderer(_NvidiaRenderer, cstyle.CUDARenderer):
    language = "cuda"

    @property
    def tensor_cores(self) -> list[Any]:
        return self._allowed(tc.get_cuda(f"sm_{self._generation()}"))


class PTXRenderer(_NvidiaRenderer, ptx.PTXRenderer):
    """Renders PTX, which needs only the driver and not NVRTC."""

    language = "ptx"
    _WIDENED = PatternMatcher(
        [
            (
                UPat((Ops.MAX, Ops.EXP2), dtypes.half, name="x"),
                lambda x: UOp(x.op, src=tuple(a.cast(dtypes.float) for a in x.src)).cast(x.dtype),
            )
        ]
    )

    @property
    def extra_matcher(self) -> PatternMatcher:
        """Adds rules that compute half-precision MAX and EXP2 in float on GPUs before sm_80."""
        return ptx.ptx_matcher + self._WIDENED if self._generation() < 80 else ptx.ptx_matcher

    @property
    def tensor_cores(self) -> list[Any]:
        generation = self._generation()
        return self._allowed(self.tc_sm80 if generation >= 80 else tc.get_cuda(f"sm_{generation}"))


class HIPRenderer(TgrtRenderer, cstyle.HIPRenderer):
    language = "hip"
    # The source declares its own vector types.
    flags = ("--hiprtc-no-builtin-header",)
    buffer_alignment = 16

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.tensor_cores = tc.get_amd(target.arch)
        if not self.is_cdna4(target.arch):
            self.extra_matcher = cstyle.HIPRenderer.extra_matcher + cstyle.pm_manual_bf16_cast
        if self.is_cdna(target.arch):
            self.string_rewrite = _cdna_rewrite(target)


def _cdna_rewrite(target: Target) -> PatternMatcher:
    """Returns tinygrad's CDNA patterns. Only a constructor that loads its compiler builds them."""
    from unittest.mock import patch

    with patch("tinygrad.runtime.support.compiler_amd.HIPCompiler"):
        return cstyle.HIPRenderer(target).string_rewrite


# For each kind of device, the default comes first.
_RENDERERS: dict[str, tuple[type[TgrtRenderer], ...]] = {
    "CPU": (CRenderer, LLVMRenderer),
    "LLVM": (LLVMRenderer, CRenderer),
    "CL": (OpenCLRenderer,),
    "CUDA": (CUDARenderer, PTXRenderer),
    "HIP": (HIPRenderer,),
    "DSP": (HexagonRenderer,),
}


def renderer_for(
    kind: str,
    architecture: str,
    *,
    language: str = "",
    extensions: Iterable[str] = (),
    searching: bool = False,
) -> TgrtRenderer:
    """Returns the renderer for a kind of device ("CUDA") and a compile target ("sm_90").

    `extensions` lists an OpenCL device's extensions. `searching` is true if BEAM search may use the
    renderer.
    """
    if kind not in _RENDERERS:
        raise ValueError(f"tinygrad cannot run on {kind}; it can on {', '.join(_RENDERERS)}")
    choices = {choice.language: choice for choice in _RENDERERS[kind]}
    chosen = choices.get(language.lower()) if language else _RENDERERS[kind][0]
    if chosen is None:
        raise ValueError(f"{kind} has no renderer {language}; it has {', '.join(choices).upper()}")
    if kind == "CL":
        architecture = ",".join([architecture, *extensions])
    elif kind == "HIP":
        architecture = architecture.partition(":")[0]
    # tinygrad optimizes loops for HVX only if the target is named "DSP". BEAM search opens the
    # device with the target's name, so a search has to use "TGRT".
    name = "DSP" if kind == "DSP" and not searching else "TGRT"
    return chosen(Target(name, chosen.language.upper(), architecture))


def source_of(program: UOp) -> str:
    return str(next(part.arg for part in program.src if part.op is Ops.SOURCE))
