//! Fuzz targets for all that libtgrt parses or decodes. They exist only in the test build.
//!
//! A target is a few related formats, each with a reader and valid seeds. `seeded` damages the seeds
//! in every `cargo test`, and `guided` hands the same readers to libFuzzer for `make fuzz`. A reader
//! may refuse anything. A panic, an overflow, an `Internal` error, a broken round trip or memory out
//! of proportion to the input is a fault. No code that was read is ever run.

mod binaries;
mod bundles;
mod cache;
mod damage;
mod elf;
mod faults;
mod guided;
mod listener;
mod memory;
mod names;
mod npy;
mod objects;
mod seeded;
mod signatures;
mod tensors;

use std::cell::LazyCell;
use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::backend::DspLinker;
use crate::{Device, ErrorKind, Result};

const TARGETS: [(&str, &[Format]); 8] = [
    ("elf", &[elf::HOST, elf::HEXAGON, elf::GPU]),
    ("signatures", signatures::FORMATS),
    ("cache", cache::FORMATS),
    ("binaries", binaries::FORMATS),
    ("bundles", &[bundles::CONTAINER, bundles::MANIFEST, tensors::HEADER, tensors::INDEX]),
    ("names", names::FORMATS),
    ("npy", npy::FORMATS),
    ("listener", listener::FORMATS),
];

struct Format {
    name: &'static str,
    /// Makes any files that `read` needs, and gives inputs that it accepts.
    seeds: fn(&Scene) -> Vec<Vec<u8>>,
    read: fn(&Scene, &[u8]) -> Result<()>,
}

impl Format {
    /// The memory that any input may take, and how much each of its bytes may add.
    const ALLOWANCE: usize = 2 << 20;
    const PROPORTION: usize = 256;

    const fn new(
        name: &'static str,
        seeds: fn(&Scene) -> Vec<Vec<u8>>,
        read: fn(&Scene, &[u8]) -> Result<()>,
    ) -> Self {
        Self { name, seeds, read }
    }

    /// Reads `input`, and panics at any fault.
    fn check(&self, scene: &Scene, input: &[u8]) -> Result<()> {
        let (outcome, peak) = memory::peak_of(|| (self.read)(scene, input));
        let (name, size) = (self.name, input.len());
        assert!(
            peak <= Self::ALLOWANCE + Self::PROPORTION * size,
            "{size} bytes of {name} took {peak}"
        );
        outcome.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}"))
    }
}

/// What readers share from one input to the next.
struct Scene {
    /// The only place where they have files.
    folder: TempDir,
    cpu: Device,
    dsp: LazyCell<DspLinker>,
}

impl Scene {
    fn new() -> Self {
        let (folder, cpu) = (TempDir::new().unwrap(), Device::open("CPU").unwrap());
        Self { folder, cpu, dsp: LazyCell::new(DspLinker::new) }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes a new file, since a file system may flush one that is rewritten.
    fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.path(name);
        let _ = fs::remove_file(&path);
        fs::write(&path, bytes).unwrap();
        path
    }
}

fn owned<T: AsRef<[u8]>>(seeds: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    seeds.into_iter().map(|seed| seed.as_ref().into()).collect()
}

/// Divides the parts of an input. Unlike a length, it survives bytes being inserted or removed.
const DIVIDER: &[u8] = b"\xfe<>\xfd";

fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = text.windows(DIVIDER.len()).position(|window| window == DIVIDER);
        rest = end.map(|end| &text[end + DIVIDER.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}
