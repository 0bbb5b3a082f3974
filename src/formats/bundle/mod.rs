//! Bundles: a model's kernels, graphs and weights in one file, which runs with no Python and no
//! compiler.
//!
//! `container` is the file and `manifest` what it describes. `code` reads its kernels, `loading`
//! puts the shared part on a device, `instance` is one user's state, and `recording` turns a
//! function into a graph.

mod code;
mod container;
mod instance;
mod loading;
mod manifest;
mod recording;
mod scope;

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
    storage: Storage,
}

enum Storage {
    /// It was only opened.
    File(Container),
    /// The file has been closed, unless its weights are mapped.
    Loaded(Loaded),
}

/// How to load a bundle. Start from the default and set what differs.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct BundleOptions {
    /// Skip the weights' checksums.
    pub trust_weights: bool,
    /// Not public, since it is safe only under the conditions of [`Bundle::map`].
    pub(crate) map_weights: bool,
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
    fn open(
        path: &Path,
        store: impl FnOnce(&Manifest, &[BundleTensor], Container) -> Result<Storage>,
    ) -> Result<Bundle> {
        let (container, json) = Container::open(path)?;
        let (manifest, tensors) = Manifest::parse(&json, &container.sizes())?;
        let storage = store(&manifest, &tensors, container)?;
        Ok(Bundle(Arc::new(Self { manifest, tensors, storage })))
    }
}

fn blame(attempt: &str, path: &Path, error: Error) -> Error {
    error.context(format_args!("cannot {attempt} the bundle {path:?}"))
}

impl Bundle {
    /// Writes a bundle, replacing any file at `path` in one step. `manifest` is the JSON of
    /// `docs/reference/formats.md`, and refers to `blobs`, which may be on any device, by their index.
    pub fn write(path: impl AsRef<Path>, manifest: &str, blobs: &[Buffer]) -> Result<()> {
        let write = |path| {
            let sizes: Vec<_> = blobs.iter().map(Buffer::size).collect();
            let (parsed, _) = Manifest::parse(manifest.as_bytes(), &sizes)?;
            code::check_binaries(&parsed, blobs)?;
            container::write(path, manifest.as_bytes(), blobs)
        };
        write(path.as_ref()).map_err(|error| blame("write", path.as_ref(), error))
    }

    /// Reads only what a bundle says of itself. That needs no device, and makes no instances.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Contents::open(path.as_ref(), |_, _, container| Ok(Storage::File(container)))
            .map_err(|error| blame("open", path.as_ref(), error))
    }

    /// Checks a bundle, and copies its kernels and weights to `device`. The file is not used again.
    pub fn load(device: &Device, path: impl AsRef<Path>, options: BundleOptions) -> Result<Self> {
        Self::load_into(device.core(), path.as_ref(), options)
    }

    /// As [`load`](Self::load), but on `CPU` and `LLVM` the weights are [mapped](Device::map), so
    /// that processes share them.
    ///
    /// # Safety
    /// Nothing writes to the file or truncates it while the bundle or its instances live. It may
    /// be replaced by renaming.
    pub unsafe fn map(
        device: &Device,
        path: impl AsRef<Path>,
        options: BundleOptions,
    ) -> Result<Self> {
        Self::load(device, path, BundleOptions { map_weights: true, ..options })
    }

    pub(crate) fn load_into(
        device: &Arc<DeviceCore>,
        path: &Path,
        options: BundleOptions,
    ) -> Result<Self> {
        let loaded = Contents::open(path, |manifest, tensors, container| {
            Loaded::new(manifest, tensors, &container, device, options).map(Storage::Loaded)
        });
        loaded.map_err(|error| blame("load", path, error))
    }

    /// The names of its functions.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.manifest.functions.iter().map(|function| &*function.name)
    }

    /// Its inputs, outputs, variables, state, weights and arenas.
    pub fn tensors(&self) -> &[BundleTensor] {
        &self.0.tensors
    }

    /// The code of each of its translation units.
    pub fn code(&self) -> Result<Vec<BundleCode>> {
        let code = match &self.0.storage {
            Storage::File(container) => &code::read(&self.0.manifest, container)?,
            Storage::Loaded(loaded) => &loaded.code,
        };
        manifest::each("module", code, |code| {
            let binaries = code.binaries.iter().cloned().collect::<Result<_>>()?;
            Ok(BundleCode { binaries, has_source: code.source.is_some() })
        })
    }

    /// Makes something to run: it shares the weights, and has state of its own.
    pub fn instantiate(&self) -> Result<Instance> {
        Instance::new(self.clone())
    }

    fn loaded(&self) -> Result<&Loaded> {
        match &self.0.storage {
            Storage::Loaded(loaded) => Ok(loaded),
            Storage::File(_) => {
                bail!(InvalidArgument, "the bundle was only opened; load it on a device to run it")
            }
        }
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
