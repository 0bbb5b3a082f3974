//! Lowers OpenCL C for the Hexagon DSP. Kernels become work-group functions, as on the CPU, and are
//! linked into the same kind of shared object as C.
//!
//! The shared object's dispatcher passes only scalars. So each kernel gets a thunk, whose
//! parameters are the words of the arguments followed by the words of the [`Geometry`].

use std::ffi::OsString;

use super::hexagon::{self, Code};
use crate::compile::c::Job;
use crate::compile::cache::Key;
use crate::compile::portable::vectorise::Machine;
use crate::compile::portable::{Clang, Geometry, GroupInfo, Lowering, groups, ir, signature};
use crate::compile::toolchain::Toolchain;
use crate::compile::{Binary, CompileOptions, Entry, Format, Param, ParamKind, Signature, Target};
use crate::error::Result;

/// Returns the thunk's IR and its entry for the kernel table. The thunk stores the words in a
/// static array, to save stack.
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

/// The DSP's stack is small, and a group may need megabytes.
pub fn settings(target: &Target, flags: &[OsString]) -> Result<groups::Settings> {
    let machine = Machine { has_mask_registers: true, ..Machine::basic(32, 32) };
    groups::Settings::new(machine, groups::Memory::Static, target, flags)
}

pub struct DspLowering;

impl Lowering for DspLowering {
    fn machine_flags(&self, _: &Toolchain, target: &Target) -> Vec<String> {
        // HVX stays off, because LLVM's vectoriser for it miscompiles some loops. Enums have 32
        // bits, as on every other device.
        let fixed = ["-fno-vectorize", "-fno-slp-vectorize", "-fno-short-enums"].map(String::from);
        [format!("-mcpu={target}")].into_iter().chain(fixed).collect()
    }

    fn extend_key(&self, job: &Job<'_>, key: &mut Key) -> Result<()> {
        hexagon::add_to_key(job, key)
    }

    fn build(
        &self,
        clang: &Clang<'_>,
        module: &ir::Module<'_>,
        options: &CompileOptions,
    ) -> Result<Binary> {
        let entries = signature::entries_with_alignment(module)?;
        let settings = settings(clang.target, &options.flags)?;
        let ((mut ir, group_info), mut thunks) = (groups::lower(module, &settings)?, Vec::new());
        for (index, kernel) in module.kernels.iter().enumerate() {
            let (text, entry) = thunk(index, kernel.symbol, &signature::params(module, kernel)?);
            ir += &text;
            thunks.push(entry);
        }
        // For Hexagon, LLVM copies a loop once for every combination of its invariant conditions,
        // with no limit. A sampler parameter is enough to make that run for minutes.
        let no_unswitching = ["-mllvm", "-unswitch-threshold=0"];
        let ir = clang
            .compile_ir(&ir, &[&["-S", "-emit-llvm", "-fPIC"], &no_unswitching[..]].concat())?;
        let object =
            Code::from_ir(&clang.job, clang.machine_flags.clone(), &String::from_utf8_lossy(&ir))?;
        let library = hexagon::library(&clang.job, &object, &thunks)?;
        let code = [
            (Format::SharedObject, &library[..]),
            (Format::WorkGroups, &GroupInfo::encode(&group_info)),
        ];
        Binary::new(&clang.target.to_string(), options.buffer_alignment, &entries, &code)
    }
}
