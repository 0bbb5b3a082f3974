//! Compiles the user's source and the built-in functions to optimised IR, with every call inlined.
//!
//! clang runs twice: once to generate IR, and once to optimise it. The `division` and `inlining`
//! passes must run in between.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::clang::Clang;
use super::library::{self, Prelude};
use super::{division, inlining, ir, literals, numbering};
use crate::compile::toolchain;
use crate::error::{Result, bail, error};
use crate::log::log;

const EXTENSIONS: &str = "-cl-ext=-all,+cl_khr_fp64,+cl_khr_byte_addressable_store,\
    +cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,\
    +cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics";

/// The types and macros of OpenCL C. clang has a header for them, which zig leaves out.
pub const BASE_HEADER: &str = include_str!("base.h");

/// Options that take a value, either attached or as the next argument.
const VALUE_OPTIONS: [&str; 5] = ["-D", "-U", "-I", "-iquote", "-isystem"];
/// Options that are accepted but not passed to clang. Some are always on. The rest are unsafe here,
/// because the built-in functions need exact arithmetic and the lowerings need optimised IR.
const NOT_FORWARDED: [&str; 10] = [
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-opt-disable",
    "-cl-strict-aliasing",
    "-cl-unsafe-math-optimizations",
];

const SINGLE_PRECISION_CONSTANTS: &str = "-cl-single-precision-constant";

/// Validates the user's options. Returns them as clang's arguments, with the names of the macros
/// that they define.
fn parse_user_flags(flags: &[OsString]) -> Result<(Vec<OsString>, Vec<String>)> {
    let (mut args, mut macros, mut flags) = (Vec::new(), Vec::new(), flags.iter());
    while let Some(flag) = flags.next() {
        let text = flag.to_string_lossy();
        if let Some(option) = VALUE_OPTIONS.into_iter().find(|option| text.starts_with(option)) {
            let value = match flag.as_encoded_bytes()[option.len()..].trim_ascii_start() {
                b"" => flags
                    .next()
                    // Given an empty value, clang would take the next option as the value.
                    .filter(|value| !value.is_empty())
                    .ok_or_else(|| error!(InvalidArgument, "{option} lacks its value"))?
                    .as_os_str(),
                attached => crate::os::text::from_bytes(attached),
            };
            let defined = value.to_string_lossy();
            macros.extend(
                library::words(&defined).next().filter(|_| option == "-D").map(String::from),
            );
            args.push([option.as_ref(), value].into_iter().collect());
        } else if text.contains(char::is_whitespace) {
            bail!(InvalidArgument, "the flag {flag:?} has a space; give one word for each flag");
        } else if text == "-cl-fast-relaxed-math" {
            args.push("-D__FAST_RELAXED_MATH__=1".into());
        } else if text == "-w"
            || text == SINGLE_PRECISION_CONSTANTS
            || (text.starts_with("-W") && !text.contains(','))
        {
            args.push(flag.clone());
        } else if !(NOT_FORWARDED.contains(&&*text)
            || matches!(&*text, "-cl-std=CL1.1" | "-cl-std=CL1.2"))
        {
            bail!(
                Compile,
                "the option {flag:?} is not supported; this device takes OpenCL C 1.2, with -D, -I, -w, -Werror and the optimisation options"
            );
        }
    }
    Ok((args, macros))
}

fn clang_command_line(clang: &Clang<'_>, options: Vec<OsString>) -> Vec<OsString> {
    let fixed = [
        "-cl-std=CL1.2",
        "-Xclang",
        EXTENSIONS,
        "-cl-kernel-arg-info",
        "-cl-fp32-correctly-rounded-divide-sqrt",
        "-D__OPENCL_VERSION__=120",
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
    if clang.job.toolchain.zig_library.is_some() {
        machine.extend(["-cl-no-stdinc", "-Xclang", "-fdeclare-opencl-builtins"].map(Into::into));
    }
    // From version 22, clang rejects by default what drivers and older versions only warn about.
    if !options.iter().any(|option| option == "-Werror") {
        machine.push("-Wno-error=incompatible-pointer-types".into());
    }
    let machine = machine.into_iter();
    machine.chain(fixed.map(Into::into)).chain(options).chain(output.map(Into::into)).collect()
}

/// The text that is compiled ahead of the source: the prelude's built-in functions, and pragmas
/// that inline every function. The user's `macros` are undefined around the built-in functions, so
/// that no `-D` option changes a built-in. `noinline` is defined as empty, so that the source
/// cannot prevent inlining.
fn source_header(
    clang: &Clang<'_>,
    prelude: &Prelude,
    macros: &[String],
    flags: &[OsString],
) -> String {
    // The line markers make it a system header, whose types the source may define again.
    let base = match clang.job.toolchain.zig_library {
        Some(_) => format!("# 1 \"<OpenCL C>\" 3\n{BASE_HEADER}# 1 \"<built-ins>\"\n"),
        None => String::new(),
    };
    let mut built_ins = prelude.text();
    if flags.iter().any(|flag| flag == SINGLE_PRECISION_CONSTANTS) {
        built_ins = literals::keep_double(&built_ins);
    }
    let standard = flags.iter().rfind(|flag| flag.as_encoded_bytes().starts_with(b"-cl-std="));
    if standard.is_some_and(|flag| flag == "-cl-std=CL1.1") {
        built_ins += "#undef __OPENCL_C_VERSION__\n#define __OPENCL_C_VERSION__ 110\n";
    }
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
    let optimised = clang.compile_ir(&division::guard(&inlining::force(ir)), &flags)?;
    Ok(String::from_utf8_lossy(&optimised).into())
}

/// Compiles `source` to optimised IR in which every value and block is named by a number.
///
/// The built-in functions to include are guessed from the words in the source. If the guess proves
/// wrong, the compile is repeated with a corrected set.
pub fn to_ir(clang: &Clang<'_>, source: &[u8], flags: &[OsString]) -> Result<String> {
    let (path, (options, macros)) = (&clang.job.toolchain.path, parse_user_flags(flags)?);
    let mut prelude = Prelude::new();
    prelude.include(library::words(&String::from_utf8_lossy(source)));
    options
        .iter()
        .for_each(|option| _ = prelude.include(library::words(&option.to_string_lossy())));
    let (args, mut is_first_guess) = (clang_command_line(clang, options), true);
    loop {
        let header = source_header(clang, &prelude, &macros, flags);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_value_does_not_swallow_the_next_option() {
        let error = parse_user_flags(&["-I", "", "-DWIDE"].map(Into::into)).unwrap_err();
        assert_eq!(error.to_string(), "-I lacks its value");
    }
}
