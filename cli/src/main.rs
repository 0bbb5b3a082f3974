//! The `tgrt` tool. Each subcommand is a module with an `Options` struct and a `run` function, and
//! has a variant in `Command`.

mod axes;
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
#[command(name = "tgrt", version)]
enum Command {
    /// List the devices of this machine, and say why the others are unavailable.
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

/// Commands add a file name to their I/O errors, so a bare `io::Error` came from standard output.
fn report(error: &(dyn Error + 'static)) -> ExitCode {
    let context = match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        // The reader, such as `head`, closed the pipe on purpose.
        Some(io::ErrorKind::BrokenPipe) => return ExitCode::SUCCESS,
        Some(_) => "cannot write to standard output: ",
        None => "",
    };
    let _ = writeln!(io::stderr(), "tgrt: {context}{error}");
    ExitCode::FAILURE
}
