//! Takes from a bundle's file all that its instances share: kernels, weights and initial state.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::code::{self, Code};
use super::container::{Container, Place};
use super::manifest::{Manifest, Options};
use super::{BundleOptions, BundleTensor, Role};
use crate::error::{Error, ErrorKind, Result, error};
use crate::formats::safetensors::allocate_aligned;
use crate::runtime::DeviceCore;
use crate::{Binary, Buffer, CompileOptions, Device, Kernel, MapOptions};

pub struct Loaded {
    pub device: Arc<DeviceCore>,
    pub code: Vec<Code>,
    /// For each module, its kernels by their entries' names.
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
        // Kernels first, since they are what another machine may be unable to load.
        let code = code::read(manifest, container)?;
        let kernels = kernels(manifest, &code, device)?;
        let mut data = vec![None; tensors.len()];
        for role in [Role::State, Role::Weight] {
            let with_role = (0..tensors.len()).filter(|&index| tensors[index].role == role);
            let stored: Vec<_> = with_role
                .filter_map(|index| Some((index, container.place(manifest.tensors[index].data?))))
                .collect();
            let places = Vec::from_iter(stored.iter().map(|it| it.1).collect::<BTreeSet<_>>());
            let buffers = match role {
                _ if places.is_empty() => continue,
                Role::State => copy(container, &places, Device::open("CPU")?.core(), false),
                _ if options.map_weights && device.capabilities.runs_host_code => {
                    map(container, &places, device, options.trust_weights)
                }
                _ => copy(container, &places, device, options.trust_weights),
            }?;
            for (index, place) in stored {
                let buffer = &buffers[places.partition_point(|&other| other < place)];
                data[index] = Some(buffer.view(0, tensors[index].size)?);
            }
        }
        Ok(Self { device: device.clone(), code, kernels, data })
    }
}

/// A new buffer of `device` with the bytes of each of `places`.
fn copy(
    container: &Container,
    places: &[Place],
    device: &Arc<DeviceCore>,
    is_trusted: bool,
) -> Result<Vec<Buffer>> {
    let sizes: Vec<_> = places.iter().map(|place| ("a weight", place.size)).collect();
    let buffers = allocate_aligned(device, &sizes)?;
    if is_trusted {
        let copies: Vec<_> = buffers.iter().cloned().zip(views(&container.data, places)?).collect();
        // SAFETY: nothing else uses these buffers meanwhile.
        unsafe { crate::load(&copies, |_, _| Ok(())) }?;
    } else {
        // SAFETY: the buffers are new, and one thread writes each.
        container.read_all(places, |index, offset, piece| unsafe {
            buffers[index].write_out_of_turn(offset, piece)
        })?;
    }
    Ok(buffers)
}

/// Each of `places` in one mapping of the file.
fn map(
    container: &Container,
    places: &[Place],
    device: &Arc<DeviceCore>,
    is_trusted: bool,
) -> Result<Vec<Buffer>> {
    if !is_trusted {
        container.read_all(places, |_, _, _| Ok(()))?;
    }
    // Checking has just read every page, and one call maps them faster than faults would.
    let options = MapOptions { prefault: !is_trusted, ..MapOptions::default() };
    views(&Buffer::map(device, &container.data, options)?, places)
}

fn views(data: &Buffer, places: &[Place]) -> Result<Vec<Buffer>> {
    places.iter().map(|place| data.view(place.offset, place.size)).collect()
}

fn kernels(
    manifest: &Manifest,
    code: &[Code],
    device: &Arc<DeviceCore>,
) -> Result<Vec<HashMap<String, Kernel>>> {
    let (modules, entries) = (&manifest.modules, manifest.entries());
    let load = |index: usize, binary: &Binary| -> Result<HashMap<_, _>> {
        let kernel = |&entry: &&str| Ok((entry.into(), Kernel::load(device, binary, entry)?));
        entries[index].iter().map(kernel).collect()
    };
    let (mut kernels, mut unsuited) = (vec![HashMap::new(); modules.len()], Vec::new());
    'modules: for (index, module) in modules.iter().enumerate() {
        let mut refusal = error!(Unsupported, "it holds no binary");
        for binary in &code[index].binaries {
            match binary.clone().and_then(|binary| load(index, &binary)) {
                Err(error) if error.kind() == ErrorKind::Unsupported => refusal = error,
                loaded => {
                    kernels[index] = loaded?;
                    continue 'modules;
                }
            }
        }
        let Some(source) = &code[index].source else {
            return Err(
                refusal.context("it keeps no source, and no stored binary suits this device")
            );
        };
        unsuited.push(Unsuited { index, options: &module.options, source: source.text(), refusal });
    }
    for alike in unsuited.chunk_by(|a, b| a.options == b.options) {
        for (module, binary) in alike.iter().zip(compile(alike, device)?) {
            kernels[module.index] = load(module.index, &binary)?;
        }
    }
    Ok(kernels)
}

/// A module that must be compiled here, and why.
struct Unsuited<'a> {
    index: usize,
    options: &'a Options,
    source: &'a [u8],
    refusal: Error,
}

/// Compiles modules that have the same options, in parallel.
fn compile(modules: &[Unsuited<'_>], device: &DeviceCore) -> Result<Vec<Binary>> {
    let Unsuited { options, refusal, .. } = &modules[0];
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
            "no stored binary suits this device ({refusal}), and compiling its source failed"
        ))
    })
}
