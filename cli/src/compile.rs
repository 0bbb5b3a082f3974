//! `tgrt compile`: compiles a source file to a binary, for a target or for a device of this machine.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use encoding_rs::UTF_8;
use tgrt::{Binary, CompileOptions, Device, GroupInfo, Language, Target};

use crate::output::quoted;
use crate::{Result, output};

/// Each language, its name for `--language`, and its files' extension.
const LANGUAGES: [(Language, &str, &str); 6] = [
    (Language::C, "c", "c"),
    (Language::LlvmIr, "llvm-ir", "ll"),
    (Language::Cuda, "cuda", "cu"),
    (Language::Ptx, "ptx", "ptx"),
    (Language::Hip, "hip", "hip"),
    (Language::OpenCl, "opencl", "cl"),
];

/// Above the library's limit on sources, so the library reports an endless file as too large.
const READ_LIMIT: u64 = 128 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// The source: a .c, .ll, .cu, .ptx, .hip or .cl file.
    source: PathBuf,
    /// What to compile for, such as x86-64-v3, x86-64-v3-windows, aarch64+dotprod, aarch64-macos,
    /// sm_90, gfx1100 or hexagonv65.
    #[arg(long, default_value = "native")]
    target: Target,
    /// Compile for a device of this machine instead, such as CL or CUDA:1.
    #[arg(long, conflicts_with = "target")]
    device: Option<OsString>,
    /// The language, if the file's extension does not say.
    #[arg(long, ignore_case = true, value_parser = language_parser())]
    language: Option<Language>,
    /// Write the binary here, for tg_binary_load.
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Print the machine code too.
    #[arg(long)]
    disassemble: bool,
    /// For OpenCL C: print whether each kernel was vectorised, and if not, why.
    #[arg(long)]
    explain: bool,
    /// Further arguments for the compiler, after `--`.
    #[arg(last = true)]
    flags: Vec<OsString>,
}

pub fn run(options: Options, out: &mut impl Write) -> Result {
    let path = &options.source;
    let mut source = Vec::new();
    (File::open(path).and_then(|file| file.take(READ_LIMIT).read_to_end(&mut source)))
        .map_err(|cause| format!("cannot read {}: {cause}", quoted(path)))?;
    if options.output.as_ref().is_some_and(|output| output::is_same_file(output, path)) {
        return Err(
            format!("the output is the source, {}; give -o another name", quoted(path)).into()
        );
    }
    // Put the file's name in the diagnostics, so that an editor can jump to them.
    let binaries = compile(&options, &source)
        .map_err(|error| error.to_string().replace("<source>:", &format!("{}:", path.display())))?;
    for binary in binaries {
        if binary.entries().is_empty() {
            return Err(format!(
                "{} has no kernel; define at least one function that is not static",
                quoted(path)
            )
            .into());
        }
        // Disassemble before writing, so that a failure leaves no output file.
        let code = options.disassemble.then(|| binary.disassemble()).transpose()?;
        if let Some(path) = &options.output {
            output::replace(path, binary.as_bytes())
                .map_err(|cause| format!("cannot write {}: {cause}", quoted(path)))?;
        }
        for entry in binary.entries() {
            writeln!(out, "{entry}")?;
            if let Some(kernel) = binary.group_info(&entry.name).filter(|_| options.explain) {
                writeln!(out, "  {}", explanation(kernel))?;
            }
        }
        code.map_or(Ok(()), |code| write!(out, "\n{code}"))?;
    }
    Ok(())
}

fn explanation(
    GroupInfo { vector_width, scalar_reason, sub_group_size, .. }: &GroupInfo,
) -> String {
    let vectors = match vector_width {
        0 => "work-items are hardware threads".into(),
        1 => format!("not vectorised: {scalar_reason}"),
        lanes => format!("vectorised with {lanes} lanes"),
    };
    format!("sub-groups of {sub_group_size}; {vectors}")
}

fn compile(options: &Options, source: &[u8]) -> Result<Vec<Binary>> {
    let device = options.device.as_ref().map(Device::open).transpose()?;
    let info = device.as_ref().map(Device::info).transpose()?;
    let mut settings = CompileOptions::default();
    settings.language = (options.language.or_else(|| language_of(&options.source)))
        .or_else(|| info?.languages.first().copied())
        .unwrap_or_default();
    settings.flags = header_flags(settings.language, &options.source, source)?;
    settings.flags.extend_from_slice(&options.flags);
    match device {
        Some(device) => Ok(device.compile_binaries(&[source], &settings)?),
        None => Ok(tgrt::compile(&options.target, &[source], &settings)?),
    }
}

/// Returns the flags that let the source include headers from its own folder.
fn header_flags(language: Language, path: &Path, source: &[u8]) -> Result<Vec<OsString>> {
    let flag = match language {
        Language::LlvmIr | Language::Ptx => return Ok(Vec::new()),
        // OpenCL drivers take all flags as one string, which cannot express every folder name. So
        // pass the folder only if the source may need it.
        Language::OpenCl if !UTF_8.decode(source).0.contains("include") => {
            return Ok(Vec::new());
        }
        Language::OpenCl => "-I",
        _ => "-iquote",
    };
    Ok(vec![flag.into(), std::path::absolute(path)?.with_file_name("").into()])
}

pub fn language_name(language: Language) -> Option<&'static str> {
    LANGUAGES.iter().find(|known| known.0 == language).map(|known| known.1)
}

fn language_of(path: &Path) -> Option<Language> {
    let extension = path.extension()?;
    LANGUAGES.iter().find(|known| extension.eq_ignore_ascii_case(known.2)).map(|known| known.0)
}

fn language_parser() -> impl TypedValueParser<Value = Language> {
    let value = |(language, name, _)| match language {
        Language::LlvmIr => PossibleValue::new(name).aliases(["llvm", "llvm_ir"]),
        _ => PossibleValue::new(name),
    };
    PossibleValuesParser::new(LANGUAGES.map(value)).try_map(move |name| {
        let found = LANGUAGES.into_iter().find(|&known| value(known).matches(&name, true));
        found.map(|known| known.0).ok_or("there is no such language")
    })
}
