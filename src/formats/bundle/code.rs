//! Reads a bundle's binaries and sources from its file, and verifies their checksums.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;

use super::container::Container;
use super::manifest::{self, Manifest};
use crate::error::Result;
use crate::formats::file::read_prefix;
use crate::{Binary, Buffer};

/// The code of one translation unit.
#[derive(Clone)]
pub struct Code {
    /// In order of preference. A binary in a newer format is kept as an error, because another
    /// binary in the list may still be usable.
    pub binaries: Vec<Result<Binary>>,
    pub source: Option<Source>,
}

#[derive(Clone)]
pub struct Source {
    /// The text and any padding after it. Modules with the same source share this allocation.
    padded: Arc<Vec<u8>>,
    size: usize,
}

impl Source {
    pub fn text(&self) -> &[u8] {
        &self.padded[..self.size]
    }
}

/// Memoizes `make`. Any number of modules may refer to one blob, and it must be read only once.
fn memoized<K: Eq + Hash, T: Clone>(
    cache: &mut HashMap<K, T>,
    key: K,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    match cache.entry(key) {
        Entry::Occupied(old) => Ok(old.get().clone()),
        Entry::Vacant(new) => Ok(new.insert(make()?).clone()),
    }
}

/// Reads the code of each module.
pub fn read(manifest: &Manifest, container: &Container) -> Result<Vec<Code>> {
    let (mut stored, mut parsed) = (HashMap::new(), HashMap::new());
    let mut source = |blob: usize| {
        let (extent, size) = (container.extent(blob), container.size(blob));
        let padded = memoized(&mut stored, extent, || container.bytes(extent).map(Arc::new))?;
        Ok(Source { padded, size })
    };
    manifest::each("module", &manifest.modules, |module| {
        let binaries = module.binaries.iter().map(|&blob| {
            let key = (container.extent(blob), container.size(blob));
            memoized(&mut parsed, key, || Ok(Binary::from_bytes(source(blob)?.text())))
        });
        let binaries = binaries.collect::<Result<_>>()?;
        Ok(Code { binaries, source: module.source.map(&mut source).transpose()? })
    })
}

/// Fails unless each binary among `blobs` can be read, and has the entries that are launched.
pub fn check_binaries(manifest: &Manifest, blobs: &[Buffer]) -> Result<()> {
    let modules: Vec<_> = manifest.modules.iter().zip(manifest.entries()).collect();
    let mut parsed = HashMap::new();
    let check = |(module, entries): &(&manifest::Module, Vec<&str>)| {
        module.binaries.iter().try_for_each(|&blob| {
            let binary = memoized(&mut parsed, blob, || {
                Binary::from_bytes(&read_prefix(&blobs[blob], usize::MAX)?)
            })?;
            entries.iter().try_for_each(|entry| binary.entry(entry).map(drop))
        })
    };
    manifest::each("module", &modules, check).map(drop)
}
