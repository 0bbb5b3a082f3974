//! Finds libLLVM: `TGRT_LLVM_LIB`, else the newest that the dynamic loader knows.
//!
//! Identifying the library means starting a helper and loading it, which takes far longer than a
//! cache hit. So the result is cached too, until the loader's search path or cache changes.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use super::helper::{self, HELPER};
use crate::compile::cache::{self, Cached, Key, inputs};
use crate::compile::encoding::{Reader, Writer};
use crate::compile::target::Arch;
use crate::error::{Result, bail};
use crate::log::log;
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
        writer.bytes(self.path.as_os_str().as_encoded_bytes()).u32(self.major);
        writer.0
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes, "record of an LLVM library");
        Ok(Self {
            path: absolute(crate::os::text::from_bytes(reader.bytes()?).into()),
            major: reader.u32()?,
        })
    }
}

/// Makes `path` absolute, so that it survives a change of the working directory.
fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

pub fn find() -> Result<Library> {
    // A name with no slash is for the loader to look up.
    let chosen =
        settings::LLVM_LIB.get().map(|name| match name.as_encoded_bytes().contains(&b'/') {
            true => absolute(name.into()).into(),
            false => name,
        });
    let searched = crate::os::library::search_inputs();
    let mut key = Key::new("llvm library");
    key.add(Arch::HOST.triple()).add(chosen.as_deref().unwrap_or_default().as_encoded_bytes());
    for folder in &searched {
        key.add(folder.as_os_str().as_encoded_bytes());
    }
    cache::get_or_make(&key, || {
        let found = probe(chosen)?;
        log!(Info, "IR is compiled by {} ({found})", found.path.display());
        searched.iter().chain([&found.path]).for_each(|path| inputs::add_file(path));
        Ok(found)
    })
}

/// The names that distributions give to a version of the library.
fn names(version: impl fmt::Display) -> [String; 4] {
    [
        format!("libLLVM.so.{version}.1"),
        format!("libLLVM.so.{version}"),
        format!("libLLVM-{version}.so.1"),
        format!("libLLVM-{version}.so"),
    ]
}

fn probe(chosen: Option<OsString>) -> Result<Library> {
    let every_name = || (OLDEST..=NEWEST).rev().flat_map(names).chain(["libLLVM.so".into()]);
    let candidates: Vec<_> =
        chosen.clone().map_or_else(|| every_name().map(Into::into).collect(), |name| vec![name]);
    let mut process = HELPER.start(&candidates)?;
    let answer = HELPER.ask_process(&mut process, &[&helper::DESCRIBE.to_le_bytes()])?;
    let mut reasons: String = answer.log.lines().map(|line| format!("\n{line}")).collect();
    match answer.reply {
        Ok(reply) => {
            let library = Library::decode(&reply)?;
            return HELPER.keep(process, &library.path).map(|()| library);
        }
        Err(exit @ Exit::TimedOut(_)) => bail!(Compile, "loading libLLVM {exit}"),
        Err(Exit::Code(1) | Exit::Unknown) => {}
        Err(exit) => reasons += &format!("\nthe process that loads it {exit}"),
    }
    let install =
        format!("install LLVM {OLDEST} or newer (libllvm19 on Debian, llvm-libs on Fedora)");
    match chosen {
        Some(name) => bail!(
            Unavailable,
            "TGRT_LLVM_LIB is {name:?}, which is not a usable libLLVM; correct it, or unset it and {install}{reasons}"
        ),
        None => bail!(
            Unavailable,
            "no usable libLLVM was found (tried {} for N from {NEWEST} down to {OLDEST}, and libLLVM.so); {install}, or set TGRT_LLVM_LIB{reasons}",
            names("N").join(", ")
        ),
    }
}
