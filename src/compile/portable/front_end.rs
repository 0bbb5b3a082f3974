//! Compiles the user's source and the built-in functions to optimised IR.
//!
//! clang runs twice: once to generate IR, and once to optimise it. The passes that guard divisions,
//! set fast-math flags and choose what to inline must run in between.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::call_graph::{CallGraph, source_name};
use super::clang::Clang;
use super::clashes::{self, BUILT_INS};
use super::library::{self, Prelude};
use super::options::Options;
use super::types::Types;
use super::{
    address_spaces, division, features, inlining, linkage, literals, numbering, printf, scratch,
};
use crate::compile::{helpers, toolchain};
use crate::error::{Result, bail};
use crate::log::log;

/// The types and macros of OpenCL C. clang's own header takes longer to read, claims features that
/// libtgrt lacks, and is missing from zig.
pub const BASE_HEADER: &str = include_str!("base.h");

fn clang_command_line(clang: &Clang<'_>, options: &Options, output: &[&str]) -> Vec<OsString> {
    // The built-in functions need OpenCL C 1.2, which accepts every program of an earlier version.
    let version = options.version.max(120);
    let fixed = [
        &format!("-cl-std=CL{}.{}", version / 100, version / 10 % 10),
        &format!("-D__OPENCL_VERSION__={version}"),
        "-Xclang",
        &features::clang_option(version),
        "-cl-no-stdinc",
        "-cl-kernel-arg-info",
        "-cl-fp32-correctly-rounded-divide-sqrt",
        "-nogpulib",
        // Stop clang from turning `printf` into `puts`, or into a GPU's own call.
        "-fno-builtin-printf",
        // Otherwise clang may leave out the body of an `inline` function.
        "-fgnu89-inline",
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
    let files = output.iter().chain(&["-o", "-", "-x", "cl", "-"]);
    let mut machine = clang.machine_flags.clone();
    // Newer versions of clang reject by default what drivers and older versions only warn about.
    if !options.forwarded.iter().any(|option| option == "-Werror") {
        let warnings = ["implicit-int", "incompatible-pointer-types", "int-conversion"];
        machine.extend(warnings.map(|warning| format!("-Wno-error={warning}").into()));
    }
    let ours = machine.into_iter().chain(fixed.map(Into::into));
    ours.chain(options.forwarded.clone()).chain(files.map(Into::into)).collect()
}

/// The text that is compiled ahead of the source: the types, macros and built-in functions. The
/// macros of `-D` options are undefined around it, so that none changes a built-in function.
fn source_header(built_ins: &str, options: &Options) -> String {
    let Options { version, math, macros, .. } = options;
    let built_ins = match options.has_single_precision_constants {
        true => &literals::keep_double(built_ins),
        false => built_ins,
    };
    let per_macro = |line: fn(&String) -> String| macros.iter().map(line).collect::<String>();
    let hide = per_macro(|name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n"));
    let restore = per_macro(|name| format!("#pragma pop_macro(\"{name}\")\n"));
    let features = features::definitions((*version).max(120));
    let (relaxed, finite) = (u8::from(math.relaxed), u8::from(math.finite));
    // The first line marker makes a system header, whose types the source may define again.
    format!(
        r#"#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Weverything"
{hide}# 1 "<OpenCL C>" 3
{features}{BASE_HEADER}# 1 "{BUILT_INS}"
#define __TGRT_RELAXED_MATH {relaxed}
#define __TGRT_FINITE_MATH {finite}
#pragma OPENCL FP_CONTRACT OFF
#pragma clang attribute push(__attribute__((section("built,in"))), apply_to = function)
{built_ins}#pragma clang attribute pop
#pragma OPENCL FP_CONTRACT ON
#undef __OPENCL_C_VERSION__
#define __OPENCL_C_VERSION__ {version}
{restore}#pragma clang diagnostic pop
#line 1 "<source>"
"#
    )
}

/// The text of `source` after preprocessing.
fn preprocess(clang: &Clang<'_>, source: &[u8], options: &Options) -> Result<String> {
    const END_OF_HEADER: &str = "__tgrt_end_of_header\n";
    let args = clang_command_line(clang, options, &["-E", "-P"]);
    let header = source_header(END_OF_HEADER, options);
    let finished = clang.job.toolchain.run(&args, &[header.as_bytes(), source], &[])?;
    let text = String::from_utf8_lossy(&finished.output);
    match text.split_once(END_OF_HEADER.trim_end()) {
        Some((_, text)) if !finished.exit.failed() => Ok(text.into()),
        _ => Err(toolchain::failure(&clang.job.toolchain.path, &finished)),
    }
}

/// Compiles `source` and the built-in functions that it uses, and applies the passes that must come
/// before the optimiser. Also returns clang's warnings.
///
/// The source's words choose the built-in functions. If that choice could be what made the compile
/// fail, it is corrected and the compile is repeated.
fn generate(clang: &Clang<'_>, source: &[u8], options: &Options) -> Result<(String, String)> {
    let forwarded = options.forwarded.iter().map(|option| option.to_string_lossy());
    let mut words = Vec::from_iter(forwarded.chain([String::from_utf8_lossy(source)])).join("\n");
    // A header nearly always names more built-in functions. `##` and joined lines seldom do, so they
    // are not worth a run of the preprocessor in advance.
    let mut may_lack_names = words.contains("##") || words.contains('\\');
    if library::words(&words).any(|word| word == "include") {
        (words, may_lack_names) = (preprocess(clang, source, options)?, false);
    }
    let mut prelude = Prelude::new();
    prelude.include(library::words(&words));
    let args = clang_command_line(clang, options, &["-S", "-emit-llvm"]);
    loop {
        let header = source_header(&prelude.text(), options);
        let finished = clang.job.toolchain.run(&args, &[header.as_bytes(), source], &[])?;
        let text = String::from_utf8_lossy(&finished.output);
        if finished.exit.failed() && finished.log.contains(" error: ") {
            let has_added = std::mem::take(&mut may_lack_names)
                && prelude.include(library::words(&preprocess(clang, source, options)?));
            if prelude.hide(clashes::names(&finished.log)) || has_added || prelude.widen() {
                continue;
            }
        }
        if finished.exit.failed() || !text.contains("\ntarget triple") {
            return Err(toolchain::failure(&clang.job.toolchain.path, &finished));
        }
        let text = printf::lower(scratch::define(&text))?;
        let graph = CallGraph::parse(&text);
        // clang itself calls a few functions, which the source does not name.
        if !prelude.include(graph.undefined()) {
            let plan = inlining::plan(&graph, &Types::of(&graph.rest, clang.target.arch()));
            let ir = division::guard(&linkage::before_optimising(&graph, &plan, options.math));
            return Ok((ir, finished.log));
        }
    }
}

/// Vectorising, and unrolling a loop in part, are left to the lowering's run of clang, which sees
/// the loops over work-items. So is widening loop counters, which would halve the lanes of a vector.
const OPTIMISE: &str = "-O2 -fno-vectorize -fno-slp-vectorize -mllvm -unroll-runtime=false \
    -mllvm -unroll-allow-partial=false -mllvm -indvars-widen-indvars=false -fPIC -S -emit-llvm";

/// Compiles `source` to optimised IR in which every value and block is named by a number.
pub fn to_ir(clang: &Clang<'_>, source: &[u8], flags: &[OsString]) -> Result<String> {
    let options = Options::parse(flags)?;
    // More runs of clang follow the first, so each can start while the one before it works.
    helpers::mark_used();
    let (ir, warnings) = generate(clang, source, &options)?;
    let optimised = clang.compile_ir(&ir, &Vec::from_iter(OPTIMISE.split(' ')))?;
    let optimised = String::from_utf8_lossy(&optimised);
    let graph = CallGraph::parse(&optimised);
    if let Some(symbol) = graph.recursive {
        bail!(Compile, "{} calls itself; OpenCL C does not allow recursion", source_name(symbol));
    }
    let missing = BTreeSet::from_iter(graph.undefined());
    if !missing.is_empty() {
        bail!(
            Compile,
            "the source uses {}, which it does not define, and which this device does not have",
            Vec::from_iter(missing).join(", ")
        );
    }
    if !warnings.is_empty() {
        log!(Warn, "{} says:\n{warnings}", clang.job.toolchain.path.display());
    }
    let ir = numbering::apply(&linkage::after_optimising(&graph));
    address_spaces::resolve(ir, clang.target.arch())
}
