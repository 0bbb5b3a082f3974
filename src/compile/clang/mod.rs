//! Runs clang without starting it again.
//!
//! Half of a small compile is the dynamic loader and LLVM's constructors. So the clang that a cache
//! miss starts is held just before its `main`, by `server.c`, and each run is a fork of it. A fork
//! gets the command line and descriptors that a new process would, and has compiled nothing before.
//! Whatever else goes wrong, the caller starts clang in the usual way, so the errors are the same.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Mutex;

use super::elf;
use super::helpers::{self, Identity};
use crate::error::Result;
use crate::log::log;
use crate::os;
use crate::os::file::{self, Stamp};
use crate::os::fork::ProcessLocal;
use crate::os::process::{Exit, Finished};
use crate::os::resident::{Answer, Resident};
use crate::threads::sync::locked;

static SERVER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tgrt-clang"));

/// What clang is told to print, which it gets to do only if it could not be held: one that is
/// linked statically or for another processor, say. The program's path follows, for `server.c`.
const NOT_HELD: &str = "tgrt-cannot-hold-this-clang";

/// The programs that printed it.
static UNFIT: ProcessLocal<Mutex<Vec<Option<Stamp>>>> = ProcessLocal::new(Mutex::default);

/// As [`run`](crate::os::process::run), if `program` is a clang that can be held and nothing goes wrong.
pub fn run(
    program: &Path,
    args: &[OsString],
    input: &[&[u8]],
    files: &[&[u8]],
) -> Result<Option<Finished>> {
    let (rest, limit) = (helpers::longest_rest()?, super::time_limit()?);
    if rest.is_zero() || !is_clang(program) || locked(UNFIT.get()).contains(&Stamp::of(program)) {
        return Ok(None);
    }
    log!(Debug, "running {} {args:?} in a helper", program.display());
    let attempt = || {
        let identity = Identity::new("clang", program)?;
        let mut helper = helpers::take(&identity).map_or_else(|| start(program), Ok)?;
        match helper.run(program, args, input, files, limit)? {
            Ok(finished) => {
                helpers::keep(helper, identity, rest);
                Ok(finished)
            }
            Err(Answer { reply: Err(exit @ Exit::TimedOut(_)), log, .. }) => Ok(Finished {
                exit,
                output: Vec::new(),
                side_output: Vec::new(),
                log,
                accesses: None,
            }),
            Err(Answer { log, .. }) if log.contains(NOT_HELD) => {
                locked(UNFIT.get()).push(Stamp::of(program));
                Err(io::Error::other("it does not load LD_PRELOAD, or it has threads"))
            }
            Err(_) => Err(io::Error::other("it ended")),
        }
    };
    let explain = |cause: &io::Error| log!(Debug, "cannot keep {}: {cause}", program.display());
    match attempt() {
        Err(cause) if os::cancel::caused(&cause) => Err(super::cancelled()),
        result => Ok(result.inspect_err(explain).ok()),
    }
}

fn start(program: &Path) -> io::Result<Resident> {
    log!(Debug, "starting a clang helper");
    let mut word = OsString::from(format!("-print-file-name={NOT_HELD}:"));
    word.push(program);
    Resident::take_over(c"tgrt-clang", SERVER, program, &[word])
}

/// Whether `program` is clang itself, and not a script or a link to a wrapper such as ccache.
fn is_clang(program: &Path) -> bool {
    let mut start = [0; 4];
    let named = |real: &Path| Some(real.file_name()?.as_encoded_bytes().starts_with(b"clang"));
    program.canonicalize().is_ok_and(|real| named(&real) == Some(true))
        && file::open_for_reading(program).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && elf::is_elf(&start)
}
