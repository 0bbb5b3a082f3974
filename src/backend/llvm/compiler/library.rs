//! Finds libLLVM: `TGRT_LLVM_LIB`, else one that the dynamic loader knows or that is installed in
//! a usual place.
//!
//! Identifying the library means starting a helper and loading it, which takes far longer than a
//! cache hit. So the result is cached too, until the loader's search path or cache changes.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use super::helper::{self, HELPER};
use crate::compile::cache::{self, Cached, Key, inputs};
use crate::compile::encoding::{Reader, Writer};
use crate::compile::helpers::Helper;
use crate::compile::target::Arch;
use crate::error::{Result, bail};
use crate::log::log;
use crate::os::System;
use crate::os::process::Exit;
use crate::settings;

const OLDEST: u32 = 15;
const NEWEST: u32 = 32;

#[derive(Clone)]
pub struct Library {
    pub path: PathBuf,
    pub major: u32,
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LLVM {}", self.major)
    }
}

/// The helper uses the same encoding to describe the library that it has loaded.
impl Cached for Library {
    fn encode(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.path(&self.path).u32(self.major);
        writer.0
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes, "record of an LLVM library");
        Ok(Self { path: absolute(reader.path()?), major: reader.u32()? })
    }
}

/// Makes `path` absolute, so that it survives a change of the working directory.
fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

pub fn find() -> Result<Library> {
    let chosen = Helper::chosen_library(&settings::LLVM_LIB);
    let mut searched = Helper::search_inputs();
    if chosen.is_none() {
        searched.extend(install_folders());
    }
    let mut key = Key::new("llvm library");
    key.add(Arch::HOST.triple()).add(chosen.as_deref().unwrap_or_default().as_encoded_bytes());
    key.add_each(&searched);
    cache::get_or_make(&key, || {
        let found = probe(chosen, &searched)?;
        log!(Info, "IR is compiled by {} ({found})", found.path.display());
        searched.iter().chain([&found.path]).for_each(|path| inputs::add_file(path));
        Ok(found)
    })
}

/// The folders in which installers put the library, on the systems whose loaders do not know them.
/// MSYS2's are found through `PATH` only, because any user can create `C:\msys64`.
fn install_folders() -> Vec<PathBuf> {
    let under = |variable: &str, folder: &str| {
        let root = std::env::var_os(variable).map(PathBuf::from);
        root.filter(|root| root.is_absolute()).map(|root| root.join(folder))
    };
    match System::HOST {
        System::Linux => Vec::new(),
        System::Windows => {
            let folders =
                [under("CONDA_PREFIX", r"Library\bin"), under("ProgramFiles", r"LLVM\bin")];
            folders.into_iter().flatten().collect()
        }
        System::MacOs => {
            let homebrew = if Arch::HOST == Arch::X86_64 { "/usr/local" } else { "/opt/homebrew" };
            let older = (OLDEST..=NEWEST).rev().map(|version| format!("llvm@{version}"));
            let formulae = ["llvm".into()].into_iter().chain(older);
            let folders = formulae.map(|name| format!("{homebrew}/opt/{name}/lib").into());
            under("CONDA_PREFIX", "lib").into_iter().chain(folders).collect()
        }
    }
}

/// The names that distributions give to the library, with `N` for its version. The last has none.
const NAMES: &[&str] = match System::HOST {
    System::Linux => {
        &["libLLVM.so.N.1", "libLLVM.so.N", "libLLVM-N.so.1", "libLLVM-N.so", "libLLVM.so"]
    }
    System::Windows => &["libLLVM-N.dll", "LLVM-C.dll"],
    System::MacOs => &["libLLVM.N.1.dylib", "libLLVM-N.dylib", "libLLVM.dylib"],
};
const VERSIONED: &[&str] = NAMES.split_at(NAMES.len() - 1).0;
const UNVERSIONED: &str = NAMES[NAMES.len() - 1];

const PACKAGES: &str = match System::HOST {
    System::Linux => "libllvm19 on Debian, llvm-libs on Fedora",
    System::Windows => "winget install LLVM.LLVM",
    System::MacOs => "brew install llvm",
};

/// The libraries to try, in order of preference.
fn candidates(searched: &[PathBuf]) -> Vec<OsString> {
    let versions = (OLDEST..=NEWEST).rev().map(|version| version.to_string());
    let names =
        versions.flat_map(|version| VERSIONED.iter().map(move |name| name.replace('N', &version)));
    let names: Vec<_> = names.chain([UNVERSIONED.into()]).map(OsString::from).collect();
    if Helper::TAKES_BARE_NAMES {
        return names;
    }
    let folders = searched.iter().filter(|folder| folder.is_dir());
    let files = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
    files.filter(|file| file.is_file()).map(Into::into).collect()
}

fn probe(chosen: Option<OsString>, searched: &[PathBuf]) -> Result<Library> {
    let mut candidates = chosen.clone().map_or_else(|| candidates(searched), |name| vec![name]);
    candidates.retain(|name| Helper::TAKES_BARE_NAMES || Path::new(name).is_absolute());
    let reasons = if candidates.is_empty() {
        String::new()
    } else {
        match load(&candidates)? {
            Ok(library) => return Ok(library),
            Err(reasons) => reasons,
        }
    };
    let install = format!("install LLVM {OLDEST} or newer ({PACKAGES})");
    if let Some(name) = chosen {
        bail!(
            Unavailable,
            "TGRT_LLVM_LIB is {name:?}, which is not a usable libLLVM; correct it, or unset it and {install}{reasons}"
        );
    }
    let places = match System::HOST {
        System::Linux => "",
        System::Windows => {
            r", beside the program, on PATH, in CONDA_PREFIX and in Program Files\LLVM"
        }
        System::MacOs => ", in the loader's path, CONDA_PREFIX and Homebrew's folders",
    };
    bail!(
        Unavailable,
        "no usable libLLVM was found (tried {} for N from {NEWEST} down to {OLDEST}, and {UNVERSIONED}{places}); {install}, or set TGRT_LLVM_LIB{reasons}",
        VERSIONED.join(", ")
    )
}

/// Loads the first usable one of `candidates`. The inner error has a line for each that was refused.
fn load(candidates: &[OsString]) -> Result<Result<Library, String>> {
    let mut process = HELPER.start(candidates)?;
    let answer = HELPER.ask_process(&mut process, &[&helper::DESCRIBE.to_le_bytes()])?;
    let mut reasons: String = answer.log.lines().map(|line| format!("\n{line}")).collect();
    match answer.reply {
        Ok(reply) => {
            let library = Library::decode(&reply)?;
            return HELPER.keep(process, &library.path).map(|()| Ok(library));
        }
        Err(exit @ Exit::TimedOut(_)) => bail!(Compile, "loading libLLVM {exit}"),
        Err(Exit::Code(1) | Exit::Unknown) => {}
        Err(exit) => reasons += &format!("\nthe process that loads it {exit}"),
    }
    Ok(Err(reasons))
}
