//! Lowers OpenCL C to an AMDGPU code object with clang and lld. It needs none of ROCm's libraries.

use crate::backend::gpu::lowering::{self as gpu, Dialect};
use crate::backend::gpu::sub_groups::Warp;
use crate::compile::linker::Linker;
use crate::compile::portable::{Clang, GroupInfo, Lowering, MAX_LOCAL_SIZE, ir, signature};
use crate::compile::toolchain::Toolchain;
use crate::compile::{Binary, CompileOptions, Format, Target};
use crate::error::Result;

pub const DIALECT: Dialect = Dialect {
    convention: "protected amdgpu_kernel",
    local_id: "llvm.amdgcn.workitem.id",
    group_id: "llvm.amdgcn.workgroup.id",
    barrier: "fence syncscope(\"workgroup\") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope(\"workgroup\") acquire",
    fence: "fence syncscope(\"agent\") acq_rel",
    declarations: "declare void @llvm.amdgcn.s.barrier()",
    warp: Warp { size: 64, is_lockstep: true, definitions: include_str!("warp.ll") },
    struct_passing: ("ptr addrspace(4)", "byref"),
    annotate,
};

fn annotate(_symbol: &str, node: usize, kernel: &GroupInfo) -> [String; 2] {
    let bounds = |least: u32, most: u32| {
        format!(
            "\"uniform-work-group-size\"=\"true\" \"amdgpu-flat-work-group-size\"=\"{least},{most}\""
        )
    };
    let Some(sizes @ [x, y, z]) = kernel.required_local else {
        return [bounds(1, MAX_LOCAL_SIZE), String::new()];
    };
    let items = sizes.into_iter().fold(1, u32::saturating_mul);
    if kernel.allows_non_uniform {
        return [bounds(1, items), String::new()];
    }
    [
        format!("{} !reqd_work_group_size !{node}", bounds(items, items)),
        format!("!{node} = !{{i32 {x}, i32 {y}, i32 {z}}}"),
    ]
}

pub struct AmdLowering;

impl Lowering for AmdLowering {
    fn machine_flags(&self, _: &Toolchain, target: &Target) -> Vec<String> {
        // ROCm 5, 6 and 7 all load code objects of version 4.
        vec![format!("-mcpu={target}"), "-mcode-object-version=4".into(), "-nogpulib".into()]
    }

    fn build(
        &self,
        clang: &Clang<'_>,
        module: &ir::Module<'_>,
        options: &CompileOptions,
    ) -> Result<Binary> {
        let entries = signature::entries_with_alignment(module)?;
        // From gfx1010 on, clang generates code for wavefronts of 32.
        let size = if clang.target.to_string().starts_with("gfx1") { 32 } else { 64 };
        let dialect = Dialect { warp: Warp { size, ..DIALECT.warp }, ..DIALECT };
        let (ir, group_info) = gpu::lower(module, &dialect)?;
        let linker = Linker::find(&clang.job.toolchain, clang.target.arch())?;
        let object = clang.compile_ir(&ir, &["-c", "-fPIC"])?;
        let linked = linker.run(&["-shared", "--no-undefined"], &object, &[])?;
        let code = [
            (Format::CodeObject, &linked[..]),
            (Format::WorkGroups, &GroupInfo::encode(&group_info)),
        ];
        Binary::new(&clang.target.to_string(), options.buffer_alignment, &entries, &code)
    }
}
