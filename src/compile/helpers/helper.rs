//! Sends requests to compilers that are libraries, such as LLVM and NVRTC.
//!
//! Each runs in a helper process, so that a crash or a hang cannot affect the host.

use std::ffi::{CStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::pool::{self, Identity};
use crate::compile::cache::inputs;
use crate::compile::{cancelled, time_limit};
use crate::error::{Result, error};
use crate::log::log;
use crate::os::accesses::Access;
use crate::os::cancel;
use crate::os::helper::{Answer, HelperProcess};
use crate::os::process::Exit;

/// An embedded program that loads a compiler's library and answers requests.
pub struct Helper {
    /// The compiler's name, for messages.
    pub name: &'static str,
    /// The name that the system shows for the program's file.
    pub label: &'static CStr,
    pub program: &'static [u8],
}

/// A running [`Helper`].
pub struct Process {
    process: HelperProcess,
    started: SystemTime,
    /// The shared libraries that the process had loaded at its last reply.
    libraries: Vec<PathBuf>,
}

impl Helper {
    pub fn start(&self, args: &[OsString]) -> Result<Process> {
        log!(Debug, "starting a helper for {}", self.name);
        let started = SystemTime::now();
        let process = HelperProcess::start(self.label, self.program, args).map_err(|cause| {
            inputs::add_unknown();
            error!(
                Unavailable,
                "cannot start the process that runs {}: {cause}; it needs {}",
                self.name,
                HelperProcess::REQUIREMENTS
            )
        })?;
        Ok(Process { process, started, libraries: Vec::new() })
    }

    /// Sends `request` to `process`.
    pub fn ask_process(&self, process: &mut Process, request: &[&[u8]]) -> Result<Answer> {
        let failure = |cause: io::Error| {
            inputs::add_unknown();
            match cancel::caused(&cause) {
                true => cancelled(),
                false => error!(Unavailable, "cannot talk to the {} process: {cause}", self.name),
            }
        };
        let answer = process.process.ask(request, time_limit()?).map_err(failure)?;
        if let Some(accesses) = &answer.accesses {
            process.libraries = accesses.of(Access::Library).map(PathBuf::from).collect();
        }
        Ok(answer)
    }

    /// Keeps `process`, which has loaded `library`, for the next compile.
    pub fn keep(&self, process: Process, library: &Path) -> Result<()> {
        let idle_time = pool::idle_time()?;
        if let Ok(identity) = Identity::new(self.name, library) {
            pool::keep(process, identity, idle_time);
        }
        Ok(())
    }

    /// Sends `request` to an idle process that has loaded `library`, or else to a new process that
    /// is started with `args`.
    pub fn ask(&self, library: &Path, args: &[OsString], request: &[&[u8]]) -> Result<Answer> {
        let ask = |mut process: Process| -> Result<Answer> {
            let answer = self.ask_process(&mut process, request)?;
            if answer.reply.is_ok() {
                self.keep(process, library)?;
            }
            Ok(answer)
        };
        let idle = Identity::new(self.name, library).ok().as_ref().and_then(pool::take::<Process>);
        if let Some(process) = idle.filter(|idle| !pool::any_changed(&idle.libraries, idle.started))
        {
            // The process may have died while idle, so its death is no answer to this request.
            let answer = ask(process)?;
            if matches!(answer.reply, Ok(_) | Err(Exit::TimedOut(_))) {
                return Ok(answer);
            }
        }
        ask(self.start(args)?)
    }
}
