//! OpenCL C for the Hexagon DSP: work-group functions, as on the CPU, in the shared object that C
//! is given.
//!
//! That object's entry passes only scalars, so each kernel has a thunk whose parameters are the
//! words of the arguments and then those of the [`Geometry`].

use super::compiler as hexagon;
use crate::compile::c::Job;
use crate::compile::portable::{Geometry, Traits, entries, finish, groups, ir, signature};
use crate::compile::target::Arch;
use crate::compile::{Binary, CompileOptions, Entry, Format, Param, ParamKind, Signature, Target};
use crate::error::Result;

mod scratch;

/// HVX stays off, since LLVM's vectoriser for it is not to be relied on.
pub fn flags(arch: Arch) -> Vec<String> {
    // Enums have 32 bits, as on every other device.
    let fixed = ["-fno-vectorize", "-fno-slp-vectorize", "-fno-short-enums"].map(String::from);
    [format!("-mcpu={arch}")].into_iter().chain(fixed).collect()
}

/// The thunk's IR, and its row of the entry's table. The words are static, to spare the stack.
fn thunk(index: usize, symbol: &str, params: &[Param]) -> (String, Entry) {
    let arguments = params.iter().map(|param| param.size.div_ceil(8) as usize).sum::<usize>();
    let (name, count) = (format!("__tgrt_thunk_{index}"), arguments + Geometry::WORDS);
    let parameters: Vec<_> = (0..count).map(|n| format!("i64 %word{n}")).collect();
    let store = |n| {
        format!(
            "  %at{n} = getelementptr i64, ptr @{name}.words, i32 {n}\n  store i64 %word{n}, ptr %at{n}\n"
        )
    };
    let text = format!(
        "\n@{name}.words = internal global [{count} x i64] zeroinitializer\n\
         define hidden void @{name}({}) nounwind {{\n{}  \
         call void @{symbol}(ptr @{name}.words, ptr %at{arguments}) noinline\n  ret void\n}}\n",
        parameters.join(", "),
        (0..count).map(store).collect::<String>(),
    );
    let word = Param::unnamed(ParamKind::Untyped, 8);
    (text, Entry { name, signature: Signature::Known(vec![word; count]) })
}

pub fn build(
    job: &Job<'_>,
    target: &Target,
    module: &ir::Module<'_>,
    options: &CompileOptions,
) -> Result<Binary> {
    let (entries, (ir, traits)) = (entries(module, target.arch())?, groups::lower(module)?);
    let (mut ir, mut thunks) = (scratch::move_off_stack(module, &ir, &traits)?, Vec::new());
    for (index, kernel) in module.kernels.iter().enumerate() {
        let (text, entry) = thunk(index, kernel.symbol, &signature::params(module, kernel)?);
        ir += &text;
        thunks.push(entry);
    }
    let ir = finish(job, target, &ir, &["-S", "-emit-llvm", "-fPIC"])?;
    let flags =
        crate::compile::portable::machine_flags(job, target).into_iter().map(Into::into).collect();
    let object = hexagon::Code::from_ir(job, flags, &String::from_utf8_lossy(&ir))?;
    let library = hexagon::library(job, &object, &thunks)?;
    let code =
        [(Format::SharedObject, &library[..]), (Format::WorkGroups, &Traits::encode(&traits))];
    Binary::new(&target.arch().to_string(), options.buffer_alignment, &entries, &code)
}
