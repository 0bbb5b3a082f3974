//! Loads the parts of a bundle that its instances share: kernels, weights and initial state.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::code::{self, Code};
use super::container::{Container, Extent};
use super::long;
use super::manifest::{BundleTensor, Manifest, Options, Role};
use crate::error::{Error, ErrorKind, Result, error};
use crate::formats::placement::allocate_aligned;
use crate::os::System;
use crate::runtime::DeviceCore;
use crate::{Binary, Buffer, CompileOptions, Device, Kernel, Language, MapOptions};

/// How to load a bundle. Start from the default, and set the fields that you need.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct BundleOptions {
    /// Skip the weights' checksums.
    pub trust_weights: bool,
    /// Not public, since it is safe only under the conditions of [`crate::Bundle::map`].
    pub(crate) map_weights: bool,
}

pub struct Loaded {
    pub device: Arc<DeviceCore>,
    pub code: Vec<Code>,
    /// For each module, its kernels by name.
    pub kernels: Vec<HashMap<String, Kernel>>,
    /// For each tensor that has data: a weight on the device, or initial state on the host.
    pub data: Vec<Option<Buffer>>,
}

impl Loaded {
    pub fn new(
        manifest: &Manifest,
        tensors: &[BundleTensor],
        container: &Container,
        device: &Arc<DeviceCore>,
        options: BundleOptions,
    ) -> Result<Self> {
        // Load the kernels first, so that an unsupported device fails before any weight is copied.
        let code = code::read(manifest, container)?;
        let kernels = load_kernels(manifest, &code, device)?;
        let mut data = vec![None; tensors.len()];
        for role in [Role::State, Role::Weight] {
            let with_role = (0..tensors.len()).filter(|&index| tensors[index].role == role);
            let stored: Vec<_> = with_role
                .filter_map(|index| Some((index, container.extent(manifest.tensors[index].data?))))
                .collect();
            let extents = Vec::from_iter(stored.iter().map(|it| it.1).collect::<BTreeSet<_>>());
            let buffers = match role {
                _ if extents.is_empty() => continue,
                Role::State => copy(container, &extents, Device::open("CPU")?.core(), false),
                _ if options.map_weights && device.capabilities.runs_host_code => {
                    map(container, &extents, device, options.trust_weights)
                }
                _ => copy(container, &extents, device, options.trust_weights),
            }?;
            for (index, extent) in stored {
                let buffer = &buffers[extents.partition_point(|&other| other < extent)];
                data[index] = Some(buffer.view(0, tensors[index].size)?);
            }
        }
        Ok(Self { device: device.clone(), code, kernels, data })
    }
}

/// Copies each extent into a new buffer on `device`.
fn copy(
    container: &Container,
    extents: &[Extent],
    device: &Arc<DeviceCore>,
    is_trusted: bool,
) -> Result<Vec<Buffer>> {
    let sizes: Vec<_> = extents.iter().map(|extent| ("a weight", extent.size)).collect();
    let buffers = allocate_aligned(device, &sizes)?;
    if is_trusted {
        let copies: Vec<_> =
            buffers.iter().cloned().zip(views(&container.data, extents)?).collect();
        // SAFETY: the destinations are new, and the sources are only read.
        unsafe { crate::load(&copies, |_, _| Ok(())) }?;
    } else {
        // SAFETY: the buffers are new, and one thread writes each.
        container.read_all(extents, |index, offset, piece| unsafe {
            buffers[index].write_unordered(offset, piece)
        })?;
    }
    Ok(buffers)
}

/// Maps the file once, and returns a view of each extent.
fn map(
    container: &Container,
    extents: &[Extent],
    device: &Arc<DeviceCore>,
    is_trusted: bool,
) -> Result<Vec<Buffer>> {
    if !is_trusted {
        container.read_all(extents, |_, _, _| Ok(()))?;
    }
    // The checksums have just put every page in the page cache, so prefaulting is faster than
    // taking a page fault for each.
    let options = MapOptions { prefault: !is_trusted, ..MapOptions::default() };
    views(&Buffer::map(device, &container.data, options)?, extents)
}

fn views(data: &Buffer, extents: &[Extent]) -> Result<Vec<Buffer>> {
    extents.iter().map(|extent| data.view(extent.offset, extent.size)).collect()
}

fn load_kernels(
    manifest: &Manifest,
    code: &[Code],
    device: &Arc<DeviceCore>,
) -> Result<Vec<HashMap<String, Kernel>>> {
    let (modules, entries) = (&manifest.modules, manifest.entries());
    let load = |index: usize, binary: &Binary| -> Result<HashMap<_, _>> {
        let kernel = |&entry: &&str| Ok((entry.into(), device.load(binary, entry)?));
        entries[index].iter().map(kernel).collect()
    };
    let (mut kernels, mut uncompiled) = (vec![HashMap::new(); modules.len()], Vec::new());
    'modules: for (index, module) in modules.iter().enumerate() {
        let mut load_error = error!(Unsupported, "it holds no binary");
        for binary in &code[index].binaries {
            match binary.clone().and_then(|binary| load(index, &binary)) {
                Err(error) if error.kind() == ErrorKind::Unsupported => load_error = error,
                loaded => {
                    kernels[index] = loaded?;
                    continue 'modules;
                }
            }
        }
        let Some(source) = &code[index].source else {
            return Err(
                load_error.context("it keeps no source, and no stored binary suits this device")
            );
        };
        let mut options = module.options.clone();
        let language = match options.language {
            Language::Native => device.info()?.languages.first().copied(),
            stated => Some(stated),
        };
        if device.capabilities.runs_host_code && language == Some(Language::C) {
            let flag = long::flag(System::HOST, source.text(), &code[index].binaries)?;
            options.flags.extend(flag.map(String::from));
        }
        uncompiled.push(Uncompiled { index, options, source: source.text(), load_error });
    }
    for batch in uncompiled.chunk_by(|a, b| a.options == b.options) {
        for (module, binary) in batch.iter().zip(compile(batch, device)?) {
            kernels[module.index] = load(module.index, &binary)?;
        }
    }
    Ok(kernels)
}

/// A module that must be compiled from source, because none of its binaries runs on the device.
struct Uncompiled<'a> {
    index: usize,
    options: Options,
    source: &'a [u8],
    load_error: Error,
}

/// Compiles modules that have the same options, in parallel.
fn compile(modules: &[Uncompiled<'_>], device: &DeviceCore) -> Result<Vec<Binary>> {
    let Uncompiled { options, load_error, .. } = &modules[0];
    let Options { language, flags, buffer_alignment } = options;
    let flags = flags.iter().map(Into::into).collect();
    let options = CompileOptions {
        language: *language,
        flags,
        buffer_alignment: *buffer_alignment,
        ..Default::default()
    };
    let sources: Vec<_> = modules.iter().map(|module| module.source).collect();
    device.compile_all(&sources, &options).map_err(|error| {
        error.context(format_args!(
            "no stored binary suits this device ({load_error}), and compiling its source failed"
        ))
    })
}
