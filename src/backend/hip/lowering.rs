//! OpenCL C for AMD's GPUs: a code object from clang and lld, with none of ROCm's libraries.

use crate::backend::gpu::lowering::{self as gpu, Dialect};
use crate::compile::c::Job;
use crate::compile::linker::Linker;
use crate::compile::portable::{MAX_LOCAL_SIZE, Traits, entries, finish, ir};
use crate::compile::target::Arch;
use crate::compile::{Binary, CompileOptions, Format, Target};
use crate::error::Result;

/// Before it, a square root was the bare instruction, which is outside OpenCL's bounds.
pub const OLDEST_CLANG: u32 = 18;

const DIALECT: Dialect = Dialect {
    convention: "protected amdgpu_kernel",
    local_id: "llvm.amdgcn.workitem.id",
    group_id: "llvm.amdgcn.workgroup.id",
    barrier: "fence syncscope(\"workgroup\") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope(\"workgroup\") acquire",
    fence: "fence syncscope(\"agent\") acq_rel",
    declarations: "declare void @llvm.amdgcn.s.barrier()",
    in_parameters: ("ptr addrspace(4)", "byref"),
    annotate,
};

fn annotate(_symbol: &str, node: usize, required: Option<[u32; 3]>) -> [String; 2] {
    let bounds = |least: u32, most: u32| {
        format!(
            "\"uniform-work-group-size\"=\"true\" \"amdgpu-flat-work-group-size\"=\"{least},{most}\""
        )
    };
    let Some(sizes @ [x, y, z]) = required else {
        return [bounds(1, MAX_LOCAL_SIZE), String::new()];
    };
    let items = sizes.into_iter().fold(1, u32::saturating_mul);
    [
        format!("{} !reqd_work_group_size !{node}", bounds(items, items)),
        format!("!{node} = !{{i32 {x}, i32 {y}, i32 {z}}}"),
    ]
}

/// Every ROCm from 5 to 7 loads version 4.
pub fn flags(arch: Arch) -> Vec<String> {
    vec![format!("-mcpu={arch}"), "-mcode-object-version=4".into(), "-nogpulib".into()]
}

pub fn build(
    job: &Job<'_>,
    target: &Target,
    module: &ir::Module<'_>,
    options: &CompileOptions,
) -> Result<Binary> {
    let (entries, (ir, traits)) = (entries(module, target.arch())?, gpu::lower(module, &DIALECT)?);
    let linker = Linker::find(&job.toolchain, target.arch())?;
    let object = finish(job, target, &ir, &["-c", "-fPIC"])?;
    let linked = linker.run(&["-shared", "--no-undefined"], &object, &[])?;
    let code = [(Format::CodeObject, &linked[..]), (Format::WorkGroups, &Traits::encode(&traits))];
    Binary::new(&target.arch().to_string(), options.buffer_alignment, &entries, &code)
}
