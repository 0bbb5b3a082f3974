//! Starts clang ahead of need.
//!
//! Nearly half of a small compile is spent loading clang's libraries. So each run starts a spare
//! clang for the next run. The spare waits to read its arguments from a response file, and so has
//! looked at no header or configuration file yet. A spare runs once, with any flags and target.

use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;

use super::pool::{self, Identity};
use crate::compile::{cancelled, time_limit};
use crate::error::Result;
use crate::log::log;
use crate::os::accesses::Access;
use crate::os::cancel;
use crate::os::process::{Exit, Finished, Spare};

/// A spare, and when it was started.
type Started = (SystemTime, Spare);

/// Runs `clang` in a spare process, or with `spawn` if there is no usable one. Meanwhile it starts
/// a spare for the next run.
pub fn run(
    clang: &Path,
    args: &[OsString],
    input: &[&[u8]],
    spawn: impl FnOnce() -> Result<Finished>,
) -> Result<Finished> {
    let idle_time = pool::idle_time()?;
    // The first run in a process may well be its only one.
    if !pool::mark_used() || idle_time.is_zero() {
        return spawn();
    }
    let (Some(arguments), Ok(identity)) = (response_file(args), Identity::new("clang", clang))
    else {
        return spawn();
    };
    let (current, now) = (pool::take::<Started>(&identity), SystemTime::now());
    let next = Spare::start(clang);
    let finished = match current {
        Some(current) => {
            log!(Debug, "running {} {args:?} in a spare process", clang.display());
            run_in(current, &arguments, input)?.map_or_else(spawn, Ok)
        }
        None => spawn(),
    }?;
    match next {
        // Like a cancellation, a timeout leaves no process.
        Ok(_) if matches!(finished.exit, Exit::TimedOut(_)) => {}
        Ok(next) => pool::keep::<Started>((now, next), identity, idle_time),
        Err(cause) => log!(Debug, "cannot start a spare {}: {cause}", clang.display()),
    }
    Ok(finished)
}

/// `None` if a new process might give another result.
fn run_in(
    (started, spare): Started,
    arguments: &[u8],
    input: &[&[u8]],
) -> Result<Option<Finished>> {
    let finished = match spare.run(arguments, input, time_limit()?) {
        Ok(finished) => finished,
        Err(cause) if cancel::caused(&cause) => return Err(cancelled()),
        Err(cause) => {
            log!(Debug, "cannot use the spare process: {cause}");
            return Ok(None);
        }
    };
    // A spare that was killed just before its run may not have shown as dead yet.
    let was_killed = matches!(finished.exit, Exit::Killed(_));
    let libraries = finished.accesses.iter().flat_map(|accesses| accesses.of(Access::Library));
    let is_outdated = pool::any_changed(libraries, started);
    Ok((!was_killed && !is_outdated).then_some(finished))
}

/// `args` in the syntax of a response file, which cannot hold an empty argument.
fn response_file(args: &[OsString]) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    for arg in args {
        if arg.is_empty() {
            return None;
        }
        text.push(b'\n');
        for &byte in arg.as_encoded_bytes() {
            if byte.is_ascii_whitespace() || matches!(byte, b'\\' | b'"' | b'\'') {
                text.push(b'\\');
            }
            text.push(byte);
        }
    }
    Some(text)
}
