//! What each fuzzed format provides, and the checks that apply to every reader.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tgrt::{Device, ErrorKind};

use crate::memory;

/// Whether a reader accepted its input, and if not, why.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub struct Format {
    pub name: &'static str,
    /// Creates any files that `read` needs, and returns inputs that it accepts.
    pub seeds: fn(&Context) -> Vec<Vec<u8>>,
    read: fn(&Context, &[u8]) -> Outcome,
}

impl Format {
    /// A reader may use this much memory, plus `BYTES_PER_INPUT_BYTE` for each byte of input.
    const BASE_BYTES: usize = 2 << 20;
    const BYTES_PER_INPUT_BYTE: usize = 256;

    pub const fn new(
        name: &'static str,
        seeds: fn(&Context) -> Vec<Vec<u8>>,
        read: fn(&Context, &[u8]) -> Outcome,
    ) -> Self {
        Self { name, seeds, read }
    }

    /// Reads `input`. Panics if the reader uses too much memory or reports an internal error.
    pub fn check(&self, context: &Context, input: &[u8]) -> Outcome {
        let (outcome, peak) = memory::peak_of(|| (self.read)(context, input));
        let (name, size) = (self.name, input.len());
        let limit = Self::BASE_BYTES + Self::BYTES_PER_INPUT_BYTE * size;
        assert!(peak <= limit, "{size} bytes of {name} took {peak} bytes of memory");
        outcome.inspect_err(|error| {
            let kind = error.downcast_ref().map(tgrt::Error::kind);
            assert_ne!(kind, Some(ErrorKind::Internal), "{error}");
        })
    }
}

/// What a reader keeps from one input to the next.
pub struct Context {
    /// Holds every file that a reader creates.
    folder: TempDir,
    pub cpu: Device,
}

impl Default for Context {
    fn default() -> Self {
        Self { folder: TempDir::new().unwrap(), cpu: Device::open("CPU").unwrap() }
    }
}

impl Context {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file. Any old file is removed first, because a file system may flush a file that is
    /// rewritten, which is slow.
    pub fn file(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.path(name);
        let _ = fs::remove_file(&path);
        fs::write(&path, bytes).unwrap();
        path
    }
}

pub fn owned<T: AsRef<[u8]>>(seeds: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    seeds.into_iter().map(|seed| seed.as_ref().into()).collect()
}

/// Separates the parts of an input. Unlike a length prefix, it stays valid when the fuzzer inserts
/// or removes bytes.
pub const DIVIDER: &[u8] = b"\xfe<>\xfd";

/// Splits `input` at each [`DIVIDER`].
pub fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = text.windows(DIVIDER.len()).position(|window| window == DIVIDER);
        rest = end.map(|end| &text[end + DIVIDER.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}
