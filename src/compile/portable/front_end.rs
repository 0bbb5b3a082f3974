//! Compiles the user's source and the built-in functions to optimised IR, with every call inlined.
//!
//! clang runs twice: once to generate IR, and once to optimise it. The `division` and `inlining`
//! passes must run in between.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::clang::Clang;
use super::library::{self, Prelude};
use super::options::Options;
use super::{division, features, inlining, ir, literals, numbering, scratch};
use crate::compile::toolchain;
use crate::error::{Result, bail};
use crate::log::log;

/// The types and macros of OpenCL C. clang's own header takes longer to read, claims features that
/// libtgrt lacks, and is missing from zig.
pub const BASE_HEADER: &str = include_str!("base.h");

fn clang_command_line(clang: &Clang<'_>, options: &Options) -> Vec<OsString> {
    // The built-in functions need OpenCL C 1.2, which accepts every program of an earlier version.
    let version = options.version.max(120);
    let fixed = [
        &format!("-cl-std=CL{}.{}", version / 100, version / 10 % 10),
        &format!("-D__OPENCL_VERSION__={version}"),
        "-Xclang",
        &features::clang_option(version),
        "-cl-no-stdinc",
        "-Xclang",
        "-fdeclare-opencl-builtins",
        "-cl-kernel-arg-info",
        "-cl-fp32-correctly-rounded-divide-sqrt",
        "-nogpulib",
        // Stop clang from turning `printf` into `puts`, so that the error for an unavailable
        // function names the function that the user called.
        "-fno-builtin-printf",
        "-O2",
        "-Xclang",
        "-disable-llvm-passes",
        "-fPIC",
        "-fvisibility=hidden",
        "-fdiscard-value-names",
        "-fno-stack-protector",
        "-fno-asynchronous-unwind-tables",
        "-fdiagnostics-color=never",
        "-fno-crash-diagnostics",
        "-Qunused-arguments",
        "-Wno-psabi",
    ];
    let output = ["-S", "-emit-llvm", "-o", "-", "-x", "cl", "-"];
    let mut machine = clang.machine_flags.clone();
    // From version 22, clang rejects by default what drivers and older versions only warn about.
    if !options.forwarded.iter().any(|option| option == "-Werror") {
        machine.push("-Wno-error=incompatible-pointer-types".into());
    }
    let ours = machine.into_iter().chain(fixed.map(Into::into));
    ours.chain(options.forwarded.clone()).chain(output.map(Into::into)).collect()
}

/// The text that is compiled ahead of the source: the prelude's built-in functions, and pragmas
/// that inline every function. The user's `macros` are undefined around the built-in functions, so
/// that no `-D` option changes a built-in. `noinline` is defined as empty, so that the source
/// cannot prevent inlining.
fn source_header(prelude: &Prelude, options: &Options) -> String {
    let Options { version, math, macros, .. } = options;
    // The line markers make it a system header, whose types the source may define again.
    let base = format!(
        "# 1 \"<OpenCL C>\" 3\n{}{BASE_HEADER}# 1 \"<built-ins>\"\n\
         #define __TGRT_RELAXED_MATH {}\n#define __TGRT_FINITE_MATH {}\n",
        features::definitions(*version),
        u8::from(math.relaxed),
        u8::from(math.finite),
    );
    let mut built_ins = prelude.text();
    if options.has_single_precision_constants {
        built_ins = literals::keep_double(&built_ins);
    }
    built_ins += &format!("#undef __OPENCL_C_VERSION__\n#define __OPENCL_C_VERSION__ {version}\n");
    let per_macro = |line: fn(&String) -> String| macros.iter().map(line).collect::<String>();
    let hide = per_macro(|name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n"));
    let restore = per_macro(|name| format!("#pragma pop_macro(\"{name}\")\n"));
    format!(
        "#pragma clang diagnostic push\n#pragma clang diagnostic ignored \"-Weverything\"\n\
         {base}{hide}#pragma OPENCL FP_CONTRACT OFF\n#line 1 \"<built-ins>\"\n{built_ins}\
         #pragma OPENCL FP_CONTRACT ON\n{restore}#define noinline\n#define __noinline__\n\
         #pragma clang diagnostic pop\n#pragma clang diagnostic ignored \"-Wpragma-clang-attribute\"\n\
         #pragma clang attribute push(__attribute__((always_inline)), apply_to = function)\n\
         #line 1 \"<source>\"\n"
    )
}

const SOURCE_FOOTER: &[u8] = b"\n\n#pragma clang attribute pop\n";

fn optimise(clang: &Clang<'_>, ir: &str) -> Result<String> {
    // Leave vectorising to the lowering's run of clang, which sees the loops over work-items.
    let flags = ["-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fPIC", "-S", "-emit-llvm"];
    let optimised =
        clang.compile_ir(&division::guard(&inlining::force(&scratch::define(ir))), &flags)?;
    Ok(String::from_utf8_lossy(&optimised).into())
}

/// Compiles `source` to optimised IR in which every value and block is named by a number.
///
/// The built-in functions to include are guessed from the words in the source. If the guess proves
/// wrong, the compile is repeated with a corrected set.
pub fn to_ir(clang: &Clang<'_>, source: &[u8], flags: &[OsString]) -> Result<String> {
    let (path, options) = (&clang.job.toolchain.path, Options::parse(flags)?);
    let mut prelude = Prelude::new();
    prelude.include(library::words(&String::from_utf8_lossy(source)));
    options
        .forwarded
        .iter()
        .for_each(|option| _ = prelude.include(library::words(&option.to_string_lossy())));
    let (args, mut is_first_guess) = (clang_command_line(clang, &options), true);
    loop {
        let header = source_header(&prelude, &options);
        let finished =
            clang.job.toolchain.run(&args, &[header.as_bytes(), source, SOURCE_FOOTER], &[])?;
        let text = String::from_utf8_lossy(&finished.output);
        if finished.exit.failed() || !text.contains("\ntarget triple") {
            // The source may define its own `step` or `dot`, which clashes with the built-in
            // function. Start again with none, and add only those that turn out to be missing.
            if std::mem::take(&mut is_first_guess) && finished.log.contains("<built-ins>") {
                prelude = Prelude::new();
                continue;
            }
            return Err(toolchain::failure(path, &finished));
        }
        let text = optimise(clang, &text)?;
        let missing: BTreeSet<_> = ir::undefined(&text).collect();
        if missing.is_empty() {
            if !finished.log.is_empty() {
                log!(Warn, "{} says:\n{}", path.display(), finished.log);
            }
            return Ok(numbering::apply(&text));
        }
        // Add the missing built-in functions and compile again. The guess misses a name that comes
        // from a macro or a header. The call still compiles, because clang declares every built-in
        // function, but the function is left undefined.
        if !prelude.include(missing.iter().copied()) {
            bail!(
                Compile,
                "the source uses {}, which it does not define, and which this device does not have",
                Vec::from_iter(missing).join(", ")
            );
        }
    }
}
