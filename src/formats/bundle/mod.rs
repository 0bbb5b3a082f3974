//! Bundles: a model's kernels, graphs and weights in one file, which runs with no Python and no
//! compiler.
//!
//! `container` reads and writes the file. `manifest` parses the JSON in the file's header, and
//! `validation` checks it. `code` reads the kernels, and `loading` puts kernels and weights on a
//! device. `instance` holds the state of one user of a loaded bundle, and `recording` turns each
//! function into a graph for that instance. `lengths` computes the shapes that depend on variables.

mod code;
mod container;
mod instance;
mod lengths;
mod loading;
mod long;
mod manifest;
mod recording;
mod validation;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use container::Container;
pub use instance::Instance;
pub use loading::BundleOptions;
use loading::Loaded;
use manifest::Manifest;
pub use manifest::{BundleAxis, BundleTensor, Role};

use crate::error::{Error, Result, bail, error};
use crate::os::text::quoted;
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
    /// The bundle was opened without a device.
    File(Container),
    /// The bundle is on a device. Its file is closed, unless the weights are mapped.
    Loaded(Loaded),
}

/// The code of one translation unit in a bundle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BundleCode {
    /// The compiled binaries, in order of preference.
    pub binaries: Vec<Binary>,
    /// Whether the source is stored too. It is compiled if no binary runs on the device.
    pub has_source: bool,
}

impl Contents {
    fn open(
        path: &Path,
        store: impl FnOnce(&Manifest, &[BundleTensor], Container) -> Result<Storage>,
    ) -> Result<Bundle> {
        let (container, json) = Container::open(path)?;
        let (manifest, tensors) = validation::parse(&json, &container.sizes())?;
        let storage = store(&manifest, &tensors, container)?;
        Ok(Bundle(Arc::new(Self { manifest, tensors, storage })))
    }
}

fn add_context(action: &str, path: &Path, error: Error) -> Error {
    error.context(format_args!("cannot {action} the bundle {}", quoted(path)))
}

impl Bundle {
    /// Writes a bundle, atomically replacing any file at `path`. `manifest` is the JSON described in
    /// `docs/reference/formats.md`. It refers to `blobs` by index. The blobs may be on any device.
    pub fn write(path: impl AsRef<Path>, manifest: &str, blobs: &[Buffer]) -> Result<()> {
        let write = |path| {
            let sizes: Vec<_> = blobs.iter().map(Buffer::size).collect();
            let (parsed, _) = validation::parse(manifest.as_bytes(), &sizes)?;
            code::check_binaries(&parsed, blobs)?;
            container::write(path, manifest.as_bytes(), blobs)
        };
        write(path.as_ref()).map_err(|error| add_context("write", path.as_ref(), error))
    }

    /// Reads only the bundle's manifest. This needs no device, but the result cannot be instantiated.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Contents::open(path.as_ref(), |_, _, container| Ok(Storage::File(container)))
            .map_err(|error| add_context("open", path.as_ref(), error))
    }

    /// Checks a bundle, and copies its kernels and weights to `device`. The file is not used again.
    pub fn load(device: &Device, path: impl AsRef<Path>, options: BundleOptions) -> Result<Self> {
        Self::load_into(device.core(), path.as_ref(), options)
    }

    /// Like [`load`](Self::load), but on `CPU` and `LLVM` the weights are [mapped](Device::map), so
    /// that processes share them.
    ///
    /// # Safety
    /// The file must not be written or truncated while the bundle or its instances exist.
    /// Renaming another file over it is safe.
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
        loaded.map_err(|error| add_context("load", path, error))
    }

    /// Returns the names of the bundle's functions.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.manifest.functions.iter().map(|function| &*function.name)
    }

    /// Returns the bundle's inputs, outputs, variables, state, weights and arenas.
    pub fn tensors(&self) -> &[BundleTensor] {
        &self.0.tensors
    }

    /// Returns the code of each translation unit.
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

    /// Creates an instance to run. Instances share the weights, and each has its own state.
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

    /// Returns the index of a function. `None` is allowed if the bundle has exactly one.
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
