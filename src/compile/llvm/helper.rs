//! The processes that run LLVM: one for each thread that is compiling.

use std::ffi::OsString;

use super::library::Library;
use crate::compile::helpers::{self, Identity};
use crate::compile::time_limit;
use crate::error::{Result, error};
use crate::log::log;
use crate::os::process::Exit;
use crate::os::resident::{Answer, Resident};

/// The kinds of request, as in `helper/main.c`.
pub const DESCRIBE: u32 = 0;
pub const COMPILE: u32 = 1;

static PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tgrt-llvm"));

pub struct Helper(Resident);

/// Without one, no helper is taken or kept.
fn identity(library: &Library) -> Option<Identity> {
    Identity::new("LLVM", &library.path).ok()
}

impl Helper {
    /// Starts one that loads the first usable of `libraries`.
    pub fn start(libraries: &[OsString]) -> Result<Self> {
        log!(Debug, "starting an LLVM helper");
        Resident::start(c"tgrt-llvm", PROGRAM, libraries).map(Self).map_err(|cause| {
            error!(
                Unavailable,
                "cannot start the process that runs LLVM: {cause}; it needs /proc, and permission to execute an in-memory file"
            )
        })
    }

    pub fn ask(&mut self, request: &[&[u8]]) -> Result<Answer> {
        (self.0.ask(request, time_limit()?))
            .map_err(|cause| error!(Unavailable, "cannot talk to the LLVM process: {cause}"))
    }

    /// Keeps it for the next compile, if one comes soon.
    pub fn rest(self, library: &Library) -> Result<()> {
        let rest = helpers::longest_rest()?;
        if let Some(identity) = identity(library) {
            helpers::keep(self.0, identity, rest);
        }
        Ok(())
    }
}

/// Puts a request to a helper that has `library` loaded.
pub fn ask(library: &Library, request: &[&[u8]]) -> Result<Answer> {
    let ask = |mut helper: Helper| -> Result<Answer> {
        let answer = helper.ask(request)?;
        if answer.reply.is_ok() {
            helper.rest(library)?;
        }
        Ok(answer)
    };
    if let Some(helper) = identity(library).as_ref().and_then(helpers::take) {
        // Its end may have come while it rested, so only a new one's is blamed on the request.
        let answer = ask(Helper(helper))?;
        if matches!(answer.reply, Ok(_) | Err(Exit::TimedOut(_))) {
            return Ok(answer);
        }
    }
    ask(Helper::start(&[library.path.clone().into()])?)
}
