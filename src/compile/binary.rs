//! Compiled code with its target and signatures, and their stored form.
//!
//! `docs/reference/formats.md` gives the layout. Stored binaries must keep loading, so a change to it needs
//! a new version, a reader for the old one, and a fixture of each.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::encoding::{Digest, Frame};
use super::mangled;
use super::signature::Dialect;
use super::{Entry, GroupInfo, Target};
use crate::error::{Result, error};
use crate::os::System;

const FRAME: Frame = Frame { magic: b"TGRTBIN\n", version: 1, noun: "libtgrt binary" };

/// A kind of code. A binary may hold several, for a device to choose from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// A relocatable ELF object.
    Elf = 1,
    /// A program binary from an OpenCL driver, which only that driver can load.
    OpenCl = 2,
    /// NVIDIA's machine code, in an ELF file.
    Cubin = 4,
    /// The text of PTX, with no terminator.
    Ptx = 5,
    /// A linked AMDGPU ELF file, which HIP can load.
    CodeObject = 6,
    /// A linked Hexagon ELF file, whose one export runs any of its kernels.
    SharedObject = 7,
    /// Not code: the work-group properties of each entry. Present if libtgrt lowered OpenCL C.
    WorkGroups = 8,
}

/// Compiled kernels. Cloning is cheap.
#[derive(Clone)]
pub struct Binary(Arc<Contents>);

struct Contents {
    bytes: Vec<u8>,
    digest: Digest,
    target: String,
    buffer_alignment: u64,
    entries: Vec<Entry>,
    /// One for each entry if libtgrt lowered OpenCL C, and otherwise empty.
    group_info: Vec<GroupInfo>,
    /// Each form of the code: its format, and where it is in `bytes`.
    code: Vec<(u32, Range<usize>)>,
}

impl Binary {
    pub(crate) fn new(
        target: &str,
        buffer_alignment: u64,
        entries: &[Entry],
        code: &[(Format, &[u8])],
    ) -> Result<Self> {
        let code: Vec<_> = code.iter().map(|&(format, bytes)| (format as u32, bytes)).collect();
        Self::seal(target, buffer_alignment, entries, &code)
    }

    /// A copy of this binary with `entries` as its signatures.
    pub(crate) fn with_entries(&self, entries: &[Entry]) -> Result<Self> {
        let Contents { bytes, target, buffer_alignment, code, .. } = &*self.0;
        let code: Vec<_> = code.iter().map(|(format, at)| (*format, &bytes[at.clone()])).collect();
        Self::seal(target, *buffer_alignment, entries, &code)
    }

    fn seal(
        target: &str,
        alignment: u64,
        entries: &[Entry],
        code: &[(u32, &[u8])],
    ) -> Result<Self> {
        let target = Target::respell(target, System::Linux);
        Self::parse(FRAME.seal(|writer| {
            writer.bytes(target).u64(alignment.max(1)).list(entries, Entry::write);
            writer.list(code, |writer, &(format, bytes)| {
                writer.u32(format).bytes(bytes);
            });
        }))
    }

    /// Reads the stored form.
    pub(crate) fn parse(bytes: Vec<u8>) -> Result<Self> {
        let (mut reader, digest) = FRAME.open(&bytes)?;
        let (target, buffer_alignment) =
            (Target::respell(&reader.string()?, System::HOST), reader.u64()?);
        if !buffer_alignment.is_power_of_two() {
            return Err(reader.malformed());
        }
        let mut entries = reader.list(Entry::read)?;
        let code = reader.list(|reader| {
            let (format, length) = (reader.u32()?, reader.bytes()?.len());
            Ok((format, reader.position() - length..reader.position()))
        })?;
        let holds = |format: Format| code.iter().any(|(held, _)| *held == format as u32);
        let dialect = if holds(Format::OpenCl) || holds(Format::WorkGroups) {
            Dialect::OpenCl
        } else if holds(Format::SharedObject) {
            Dialect::C32
        } else {
            Dialect::C64
        };
        entries.iter_mut().for_each(|entry| entry.imply_elements(dialect));
        let group_info = match code.iter().find(|(held, _)| *held == Format::WorkGroups as u32) {
            Some((_, at)) => GroupInfo::decode(&bytes[at.clone()], entries.len())?,
            None => Vec::new(),
        };
        Ok(Self(Arc::new(Contents {
            bytes,
            digest,
            target,
            buffer_alignment,
            entries,
            group_info,
            code,
        })))
    }

    /// The stored form, which is versioned and checksummed.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// The target that the code needs, with every required feature, such as `x86-64+avx+avx2`. A
    /// CPU's system is named, as in `x86-64-windows+avx`, unless both it and this machine's are Linux.
    pub fn target(&self) -> &str {
        &self.0.target
    }

    /// The functions that can be loaded as kernels.
    pub fn entries(&self) -> &[Entry] {
        &self.0.entries
    }

    /// How the entry called `name` was compiled. `None` unless libtgrt itself compiled OpenCL C.
    pub fn group_info(&self, name: &str) -> Option<&GroupInfo> {
        self.0.group_info.get(self.entries().iter().position(|entry| entry.name == name)?)
    }

    pub(crate) fn buffer_alignment(&self) -> u64 {
        self.0.buffer_alignment
    }

    pub(crate) fn digest(&self) -> Digest {
        self.0.digest
    }

    pub(crate) fn code(&self, format: Format) -> Result<&[u8]> {
        let found = self.0.code.iter().find(|(held, _)| *held == format as u32);
        let missing = || {
            error!(
                Unsupported,
                "the binary is for {}, and holds no code for this use",
                self.target()
            )
        };
        found.map(|(_, range)| &self.0.bytes[range.clone()]).ok_or_else(missing)
    }

    /// Finds the entry called `name`. A C++ kernel is also found by its unmangled name, and the
    /// entry that is returned then has the mangled one.
    pub(crate) fn entry(&self, name: &str) -> Result<&Entry> {
        if let Some(entry) = self.entries().iter().find(|entry| entry.name == name) {
            return Ok(entry);
        }
        mangled::find(self.entries(), name)?.ok_or_else(|| {
            let mut names: Vec<_> = self.entries().iter().take(9).map(|entry| &*entry.name).collect();
            match names.len() {
                0 => names.push("none"),
                9 => names[8] = "...",
                _ => {}
            }
            error!(NotFound, "there is no entry point {name:?} (a `static` function is not one); the code has: {}", names.join(", "))
        })
    }
}

impl fmt::Debug for Binary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binary")
            .field("target", &self.target())
            .field("entries", &self.entries())
            .finish()
    }
}
