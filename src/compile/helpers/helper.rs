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
use crate::os::accesses::{Access, Accesses};
use crate::os::helper::{Answer, HelperProcess};
use crate::os::process::{self, Exit};
use crate::os::{System, cancel, library};
use crate::settings::Setting;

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
    /// The shared libraries that the process had loaded at its last reply, if they are known.
    libraries: Option<Vec<PathBuf>>,
}

impl Process {
    /// Adds the loaded libraries to `accesses`, the other files that the last request used.
    fn add_libraries(&self, mut accesses: Accesses) -> Option<Accesses> {
        let libraries = self.libraries.iter().flatten();
        accesses.paths.extend(libraries.map(|path| (Access::Library, path.clone())));
        accesses.paths.sort_unstable();
        self.libraries.as_ref().map(|_| accesses)
    }
}

impl Helper {
    /// Whether a helper may be given a library's bare name. Elsewhere the loader would search the
    /// working folder, or would not search the places where compilers are installed.
    pub const TAKES_BARE_NAMES: bool = matches!(System::HOST, System::Linux);

    /// The folders and files whose contents decide which library a bare name means.
    pub fn search_inputs() -> Vec<PathBuf> {
        let mut places = library::search_inputs();
        if System::HOST == System::Windows {
            places.extend(process::search_path());
        }
        places.retain(|place| Self::TAKES_BARE_NAMES || place.is_absolute());
        places
    }

    /// The library that `setting` names, in a form that survives a change of the working folder.
    pub fn chosen_library(setting: &Setting) -> Option<OsString> {
        let name = setting.get()?;
        if name.as_encoded_bytes().iter().any(|&byte| std::path::is_separator(byte.into())) {
            return Some(std::path::absolute(&name).map_or(name, Into::into));
        } else if Self::TAKES_BARE_NAMES {
            return Some(name);
        }
        let mut files = Self::search_inputs().into_iter().map(|folder| folder.join(&name));
        Some(files.find(|file| file.is_file()).map_or_else(|| name.clone(), Into::into))
    }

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
        Ok(Process { process, started, libraries: None })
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
            process.libraries = Some(accesses.of(Access::Library).map(PathBuf::from).collect());
        } else if !HelperProcess::RECORDS_ACCESSES {
            process.libraries = process.process.libraries();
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
    ///
    /// Where the system cannot record the files that the process uses, `predict` lists every file
    /// but libraries that the request could use, or returns `None` if it cannot be sure.
    pub fn ask(
        &self,
        library: &Path,
        args: &[OsString],
        request: &[&[u8]],
        predict: impl FnOnce() -> Option<Accesses>,
    ) -> Result<Answer> {
        let predicted = if HelperProcess::RECORDS_ACCESSES { None } else { predict() };
        let ask = |mut process: Process| -> Result<Answer> {
            let mut answer = self.ask_process(&mut process, request)?;
            if answer.reply.is_ok() {
                if let Some(predicted) = &predicted {
                    answer.accesses = process.add_libraries(predicted.clone());
                }
                self.keep(process, library)?;
            }
            Ok(answer)
        };
        let idle = Identity::new(self.name, library).ok().as_ref().and_then(pool::take::<Process>);
        if let Some(process) =
            idle.filter(|idle| !pool::any_changed(idle.libraries.iter().flatten(), idle.started))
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
