//! Lowers OpenCL C for the Hexagon DSP. Kernels become work-group functions, as on the CPU, and are
//! linked into the same kind of shared object as C.
//!
//! The shared object's dispatcher passes only scalars. So each kernel gets a thunk, whose
//! parameters are the words of the arguments followed by the words of the [`Geometry`].

use std::ffi::OsString;

use super::hexagon::{self, Code, masks, short_vectors};
use crate::compile::c::Job;
use crate::compile::cache::Key;
use crate::compile::portable::vectorise::Machine;
use crate::compile::portable::{Clang, Geometry, GroupInfo, Lowering, groups, ir, signature};
use crate::compile::toolchain::Toolchain;
use crate::compile::{Binary, CompileOptions, Entry, Format, Param, ParamKind, Signature, Target};
use crate::error::{ErrorKind, Result};
use crate::log::log;

/// The attribute of a function that uses HVX. Later versions of HVX have floats too, but their
/// arithmetic is not IEEE 754's.
const HVX: &str = r#""target-features"="+hvxv65,+hvx-length128b""#;
/// Version 15 loses a lane of some vectors, and the next three are untested.
const OLDEST_CLANG_FOR_HVX: u32 = 19;

/// Returns the thunk's IR and its entry for the kernel table. The thunk stores the words in a
/// static array, to save stack.
fn thunk(index: usize, symbol: &str, params: &[Param]) -> (String, Entry) {
    // `MAX_PARAMETERS` in entry.c counts these words.
    const { assert!(Geometry::WORDS == 17) };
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

/// The DSP's stack is small, and a group may need megabytes. `clang` is its major version.
pub fn settings(clang: u32, flags: &[OsString]) -> Result<groups::Settings> {
    let unit = match clang {
        ..OLDEST_CLANG_FOR_HVX => Machine::basic(32, 32),
        _ => Machine { integer_unit: Some(HVX), ..Machine::basic(1024, 32) },
    };
    let machine = Machine { has_mask_registers: true, ..unit };
    groups::Settings::new(machine, groups::Memory::Static, flags)
}

/// Generates and links the code of `ir`, which is the lowered `module`.
fn shared_object(clang: &Clang<'_>, module: &ir::Module<'_>, mut ir: String) -> Result<Vec<u8>> {
    let mut thunks = Vec::new();
    for (index, kernel) in module.kernels.iter().enumerate() {
        let (text, entry) = thunk(index, kernel.symbol, &signature::params(module, kernel)?);
        ir += &text;
        thunks.push(entry);
    }
    // For Hexagon, LLVM copies a loop once for every combination of its invariant conditions,
    // with no limit. A sampler parameter is enough to make that run for minutes.
    let no_unswitching = ["-mllvm", "-unswitch-threshold=0"];
    let ir =
        clang.compile_ir(&ir, &[&["-S", "-emit-llvm", "-fPIC"], &no_unswitching[..]].concat())?;
    let ir = short_vectors::rewrite(&masks::widen(&String::from_utf8_lossy(&ir)));
    let object = Code::from_ir(&clang.job, clang.machine_flags.clone(), &ir)?;
    hexagon::library(&clang.job, &object, &thunks)
}

pub struct DspLowering;

impl Lowering for DspLowering {
    fn machine_flags(&self, _: &Toolchain, target: &Target) -> Vec<String> {
        // LLVM's own vectorisers stay off, because they miscompile some loops. Enums have 32
        // bits, as on every other device.
        let fixed = ["-fno-vectorize", "-fno-slp-vectorize", "-fno-short-enums"].map(String::from);
        [format!("-mcpu={target}")]
            .into_iter()
            .chain(fixed)
            .chain(short_vectors::FLAGS.map(String::from))
            .collect()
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
        let lower = |flags: &[OsString]| {
            groups::lower(module, &settings(clang.job.toolchain.major, flags)?)
        };
        let (ir, mut group_info) = lower(&options.flags)?;
        let library = match shared_object(clang, module, ir.clone()) {
            // LLVM's back end for HVX fails on some rare code, which must not break the kernel.
            Err(error) if error.kind() == ErrorKind::Compile && ir.contains(HVX) => {
                log!(Warn, "compiling again without vectorising: {error}");
                let (ir, scalar) =
                    lower(&[&options.flags[..], &["-fno-vectorize".into()]].concat())?;
                for (info, new) in group_info.iter_mut().zip(scalar) {
                    if new.vector_width < info.vector_width {
                        let scalar_reason = "clang failed on this source's vector code".into();
                        *info = GroupInfo { scalar_reason, ..new };
                    }
                }
                shared_object(clang, module, ir)?
            }
            result => result?,
        };
        let code = [
            (Format::SharedObject, &library[..]),
            (Format::WorkGroups, &GroupInfo::encode(&group_info)),
        ];
        Binary::new(&clang.target.to_string(), options.buffer_alignment, &entries, &code)
    }
}
