//! A bundle's binaries and sources, read from its file and checked.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::sync::Arc;

use super::container::Container;
use super::manifest::{self, Manifest};
use crate::error::Result;
use crate::{Binary, Buffer};

/// The code of one translation unit.
#[derive(Clone)]
pub struct Code {
    /// Best first. One of a later format is an error here, and the next may still serve.
    pub binaries: Vec<Result<Binary>>,
    pub source: Option<Source>,
}

#[derive(Clone)]
pub struct Source {
    /// Modules with the same source share this, which may have padding after the text.
    padded: Arc<Vec<u8>>,
    size: usize,
}

impl Source {
    pub fn text(&self) -> &[u8] {
        &self.padded[..self.size]
    }
}

/// Any number of modules may name one blob, which must not make the work grow.
fn once<K: Eq + Hash, T: Clone>(
    known: &mut HashMap<K, T>,
    key: K,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    match known.entry(key) {
        Entry::Occupied(known) => Ok(known.get().clone()),
        Entry::Vacant(new) => Ok(new.insert(make()?).clone()),
    }
}

/// The code of each module.
pub fn read(manifest: &Manifest, container: &Container) -> Result<Vec<Code>> {
    let (mut stored, mut parsed) = (HashMap::new(), HashMap::new());
    let mut source = |blob: usize| {
        let (place, size) = (container.place(blob), container.size(blob));
        let padded = once(&mut stored, place, || container.bytes(place).map(Arc::new))?;
        Ok(Source { padded, size })
    };
    manifest::each("module", &manifest.modules, |module| {
        let binaries = module.binaries.iter().map(|&blob| {
            let key = (container.place(blob), container.size(blob));
            once(&mut parsed, key, || Ok(Binary::from_bytes(source(blob)?.text())))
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
            let binary = once(&mut parsed, blob, || {
                let mut bytes = vec![0; blobs[blob].size()];
                blobs[blob].read(0, &mut bytes).and_then(|()| Binary::from_bytes(&bytes))
            })?;
            entries.iter().try_for_each(|entry| binary.entry(entry).map(drop))
        })
    };
    manifest::each("module", &modules, check).map(drop)
}
