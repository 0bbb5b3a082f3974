//! Bundles: a model's kernels, graphs and weights in one file, which runs with no Python and no
//! compiler.
//!
//! `container` is the file and `manifest` what it describes. `loading` puts the shared part on a
//! device, `instance` is one user's state, and `recording` turns a function into a graph.

mod container;
mod instance;
mod loading;
mod manifest;
mod recording;
mod scope;

use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use container::Container;
pub use instance::Instance;
use loading::Loaded;
use manifest::Manifest;
pub use manifest::{BundleTensor, Role};

use crate::error::{Error, Result, bail, error};
use crate::runtime::DeviceCore;
use crate::{Binary, Buffer, Device};

/// An exported model. It holds native code: trust it as you would a shared library. Cloning is
/// cheap.
#[derive(Clone)]
pub struct Bundle(Arc<Contents>);

struct Contents {
    manifest: Manifest,
    tensors: Vec<BundleTensor>,
    container: Container,
    loaded: Option<Loaded>,
}

/// How to load a bundle. Start from the default and set what differs.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct BundleOptions {
    /// Skip the weights' checksums, so that the CPU reads no weight until a kernel does.
    pub trust_weights: bool,
}

/// The code of one translation unit in a bundle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BundleCode {
    /// Its stored forms, best first.
    pub binaries: Vec<Binary>,
    /// Whether its source is kept, for a machine that none of them suits.
    pub has_source: bool,
}

impl Contents {
    fn open(path: &Path) -> Result<Self> {
        let (container, json) = Container::open(path)?;
        let (manifest, tensors) = Manifest::parse(&json, &container.sizes())?;
        Ok(Self { manifest, tensors, container, loaded: None })
    }
}

fn blame(attempt: &str, path: &Path, error: Error) -> Error {
    error.context(format_args!("cannot {attempt} the bundle {path:?}"))
}

impl Bundle {
    /// Writes a bundle, replacing any file at `path` in one step. `manifest` is the JSON of
    /// `docs/formats.md`, and refers to `blobs`, which may be on any device, by their index.
    pub fn write(path: impl AsRef<Path>, manifest: &str, blobs: &[Buffer]) -> Result<()> {
        let write = |path| {
            let sizes: Vec<_> = blobs.iter().map(Buffer::size).collect();
            let (parsed, _) = Manifest::parse(manifest.as_bytes(), &sizes)?;
            loading::check_binaries(&parsed, blobs)?;
            container::write(path, manifest.as_bytes(), blobs)
        };
        write(path.as_ref()).map_err(|error| blame("write", path.as_ref(), error))
    }

    /// Reads only what a bundle says of itself. That needs no device, and makes no instances.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let contents =
            Contents::open(path.as_ref()).map_err(|error| blame("open", path.as_ref(), error))?;
        Ok(Self(Arc::new(contents)))
    }

    /// Checks a bundle, and puts its kernels and weights on `device`. On the CPU the weights are
    /// [mapped](Device::map), so replace the file only by renaming.
    pub fn load(device: &Device, path: impl AsRef<Path>, options: BundleOptions) -> Result<Self> {
        Self::load_into(device.core(), path.as_ref(), options)
    }

    pub(crate) fn load_into(
        device: &Arc<DeviceCore>,
        path: &Path,
        options: BundleOptions,
    ) -> Result<Self> {
        let load = || {
            let contents = Contents::open(path)?;
            Ok(Contents { loaded: Some(Loaded::new(&contents, device, options)?), ..contents })
        };
        load().map(Arc::new).map(Self).map_err(|error| blame("load", path, error))
    }

    /// The names of its functions.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.manifest.functions.iter().map(|function| &*function.name)
    }

    /// Its inputs, outputs, variables, state, weights and arenas.
    pub fn tensors(&self) -> &[BundleTensor] {
        &self.0.tensors
    }

    /// Reads its code from the file.
    pub fn code(&self) -> Result<Vec<BundleCode>> {
        let (container, mut read) = (&self.0.container, HashMap::<_, Binary>::new());
        // Any number of modules may name one blob.
        let mut binary = |&blob: &usize| match read.entry(container.place(blob)) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(new) => {
                Ok(new.insert(Binary::from_bytes(&container.bytes(blob)?)?).clone())
            }
        };
        manifest::each("module", &self.0.manifest.modules, |module| {
            let binaries = module.binaries.iter().map(&mut binary).collect::<Result<_>>()?;
            Ok(BundleCode { binaries, has_source: module.source.is_some() })
        })
    }

    /// Makes something to run: it shares the weights, and has state of its own.
    pub fn instantiate(&self) -> Result<Instance> {
        Instance::new(self.clone())
    }

    fn loaded(&self) -> Result<&Loaded> {
        let unloaded =
            || error!(InvalidArgument, "the bundle was only opened; load it on a device to run it");
        self.0.loaded.as_ref().ok_or_else(unloaded)
    }

    /// The index of a function. `None` names the only one.
    fn function(&self, name: Option<&str>) -> Result<usize> {
        let all = || self.functions().collect::<Vec<_>>();
        match name {
            None if self.functions().len() == 1 => Ok(0),
            None => bail!(InvalidArgument, "say which of the bundle's functions: {:?}", all()),
            Some(name) => self.functions().position(|known| known == name).ok_or_else(|| {
                error!(NotFound, "the bundle has no function {name:?}; it has {:?}", all())
            }),
        }
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bundle").field(&self.functions().collect::<Vec<_>>()).finish()
    }
}
