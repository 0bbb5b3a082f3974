//! Lowers OpenCL C to PTX with clang alone. The driver compiles the PTX when it is loaded.

use super::sm::Sm;
use crate::backend::gpu::lowering::{self as gpu, Dialect};
use crate::backend::gpu::sub_groups::Warp;
use crate::compile::passes::{self, rotations};
use crate::compile::portable::{Clang, GroupInfo, Lowering, ir, signature};
use crate::compile::toolchain::Toolchain;
use crate::compile::{Binary, CompileOptions, Format, Target};
use crate::error::{Result, bail};

/// The architectures that PTX is generated for. Every clang knows these, and a driver compiles
/// their PTX for any later GPU. Newer ones add nothing that the built-in functions use.
const BASELINES: [u32; 3] = [50, 70, 80];

pub const DIALECT: Dialect = Dialect {
    convention: "ptx_kernel",
    local_id: "llvm.nvvm.read.ptx.sreg.tid",
    group_id: "llvm.nvvm.read.ptx.sreg.ctaid",
    barrier: "call void @llvm.nvvm.barrier0()",
    fence: "call void @llvm.nvvm.membar.gl()",
    declarations: "declare void @llvm.nvvm.barrier0()\ndeclare void @llvm.nvvm.membar.gl()",
    warp: Warp { size: 32, is_lockstep: false, definitions: include_str!("warp.ll") },
    struct_passing: ("ptr", "byval"),
    annotate,
};

/// States a required group size as `maxntidx`, so that the driver limits register use to fit it.
fn annotate(symbol: &str, node: usize, kernel: &GroupInfo) -> [String; 2] {
    let bound = |sizes: [u32; 3]| {
        let items = sizes.into_iter().fold(1, u32::saturating_mul);
        format!(
            "!nvvm.annotations = !{{!{node}}}\n!{node} = !{{ptr @{symbol}, !\"maxntidx\", i32 {items}}}"
        )
    };
    [String::new(), kernel.required_local.map(bound).unwrap_or_default()]
}

/// Moves everything in the constant address space to global memory. A `__constant` pointer may
/// point to a constant table or to a buffer, and `ld.const` faults on a buffer.
fn constant_as_global(ir: &str) -> String {
    let parts = ir.split('"').enumerate().map(|(index, part)| match index % 2 {
        0 => part.replace("addrspace(4)", "addrspace(1)"),
        _ => part.into(),
    });
    parts.collect::<Vec<_>>().join("\"")
}

/// Lowers OpenCL C for this architecture.
pub struct PtxLowering(pub Sm);

impl Lowering for PtxLowering {
    fn machine_flags(&self, _: &Toolchain, _: &Target) -> Vec<String> {
        let baseline = BASELINES.into_iter().rfind(|&known| known <= self.0.number);
        // PTX 7.0 came with CUDA 11.0, so every driver that libtgrt can use accepts it.
        vec![
            format!("-march=sm_{}", baseline.unwrap_or(BASELINES[0])),
            "--cuda-feature=+ptx70".into(),
        ]
    }

    fn build(
        &self,
        clang: &Clang<'_>,
        module: &ir::Module<'_>,
        options: &CompileOptions,
    ) -> Result<Binary> {
        let Self(sm) = self;
        if sm.number < BASELINES[0] {
            bail!(Unsupported, "OpenCL C needs sm_{} or newer, not {sm}", BASELINES[0]);
        }
        let entries = signature::entries_with_alignment(module)?;
        // Threads are scheduled independently from sm_70 on.
        let warp = Warp { is_lockstep: sm.number < 70, ..DIALECT.warp };
        let (ir, group_info) = gpu::lower(module, &Dialect { warp, ..DIALECT })?;
        let ir = rotations::reduce_counts(&constant_as_global(&ir));
        let flags = [&["-S", "-fno-verbose-asm"], passes::wide_integer_flags(&clang.job.toolchain)]
            .concat();
        let ptx = clang.compile_ir(&ir, &flags)?;
        let code = [(Format::Ptx, &ptx[..]), (Format::WorkGroups, &GroupInfo::encode(&group_info))];
        Binary::new(&sm.to_string(), options.buffer_alignment, &entries, &code)
    }
}
