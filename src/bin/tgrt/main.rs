//! The `tgrt` tool: lists devices, and compiles kernels ahead of time.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser};
use tgrt::{CompileOptions, Device, Language, Target};

type Result = std::result::Result<(), Box<dyn Error>>;

/// Compile and run kernels on any device.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// List the devices of this machine.
    Devices,
    /// Compile a .c, .ll, .cu, .ptx or .hip file, and print the signatures of its kernels.
    Compile(Compile),
}

#[derive(Args)]
struct Compile {
    /// The source file.
    source: PathBuf,
    /// What to compile for, such as x86-64-v3, aarch64+dotprod, sm_90, gfx1100 or hexagonv65.
    #[arg(long, default_value = "native")]
    target: Target,
    /// Write the binary here, for tg_binary_load.
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Print the machine code too.
    #[arg(long)]
    disassemble: bool,
    /// Further arguments for the compiler, after `--`.
    #[arg(last = true)]
    flags: Vec<OsString>,
}

fn devices(out: &mut impl Write) -> Result {
    for name in Device::list() {
        let info = Device::open(&name)?.info()?;
        let (memory, simulated) =
            (info.memory_size >> 20, if info.simulated { ", simulated" } else { "" });
        writeln!(
            out,
            "{name:<8}{}: {} compute units, {memory} MiB{simulated}",
            info.description, info.compute_units
        )?;
    }
    Ok(())
}

fn compile(args: Compile, out: &mut impl Write) -> Result {
    let source = std::fs::read(&args.source)
        .map_err(|cause| format!("cannot read {:?}: {cause}", args.source))?;
    let mut options = CompileOptions::default();
    options.language = match args.source.extension().and_then(OsStr::to_str) {
        Some("ll") => Language::LlvmIr,
        Some("cu") => Language::Cuda,
        Some("ptx") => Language::Ptx,
        Some("hip") => Language::Hip,
        _ => Language::Native,
    };
    if !matches!(options.language, Language::LlvmIr | Language::Ptx) {
        // As with a compiler, headers are found beside the file.
        options.flags =
            vec!["-iquote".into(), std::path::absolute(&args.source)?.with_file_name("").into()];
    }
    options.flags.extend(args.flags);
    for binary in tgrt::compile(&args.target, &[&source], &options)? {
        if let Some(path) = &args.output {
            std::fs::write(path, binary.as_bytes())
                .map_err(|cause| format!("cannot write {path:?}: {cause}"))?;
        }
        binary.entries().iter().try_for_each(|entry| writeln!(out, "{entry}"))?;
        if args.disassemble {
            write!(out, "\n{}", binary.disassemble()?)?;
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let out = &mut io::stdout().lock();
    let outcome = match Command::parse() {
        Command::Devices => devices(out),
        Command::Compile(args) => compile(args, out),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has seen all that it wants.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("tgrt: {error}");
            ExitCode::FAILURE
        }
    }
}
