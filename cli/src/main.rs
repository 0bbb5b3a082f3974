//! The `tgrt` tool. Each command is a file with its `Options` and a `run`, and a variant here.

mod bench;
mod cache;
mod compile;
mod devices;
mod inspect;
mod npy;
mod output;
mod run;
mod units;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Compile and run kernels on any device.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// List the devices of this machine, and say why any other is missing.
    Devices(devices::Options),
    /// Compile a file, and print the signatures of its kernels.
    Compile(compile::Options),
    /// Show a bundle's functions, tensors, sizes and targets.
    Inspect(inspect::Options),
    /// Run a bundle on .npy files.
    Run(run::Options),
    /// Measure a device's launches and copies.
    Bench(bench::Options),
    /// Show or clear the cache of compiled code.
    Cache(cache::Options),
}

fn main() -> ExitCode {
    let out = &mut io::stdout().lock();
    let outcome = match Command::parse() {
        Command::Devices(options) => devices::run(options, out),
        Command::Compile(options) => compile::run(options, out),
        Command::Inspect(options) => inspect::run(options, out),
        Command::Run(options) => run::run(options, out),
        Command::Bench(options) => bench::run(options, out),
        Command::Cache(options) => cache::run(options, out),
    };
    match outcome.and_then(|()| Ok(out.flush()?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => report(&*error),
    }
}

/// Commands name the file in any other I/O error, so a bare one is standard output's.
fn report(error: &(dyn Error + 'static)) -> ExitCode {
    let context = match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        // The reader, such as `head`, has seen all that it wants.
        Some(io::ErrorKind::BrokenPipe) => return ExitCode::SUCCESS,
        Some(_) => "cannot write to standard output: ",
        None => "",
    };
    let _ = writeln!(io::stderr(), "tgrt: {context}{error}");
    ExitCode::FAILURE
}
