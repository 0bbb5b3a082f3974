//! Puts on a device what all of a bundle's instances share: its kernels and its weights.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::manifest::{self, Manifest, Options};
use super::{BundleOptions, Contents, Role};
use crate::error::{Error, ErrorKind, Result, error};
use crate::runtime::{DeviceCore, allocate_aligned};
use crate::{Binary, Buffer, CompileOptions, Kernel, MapOptions};

pub struct Loaded {
    pub device: Arc<DeviceCore>,
    /// For each module, its kernels by their entries' names.
    pub kernels: Vec<HashMap<String, Kernel>>,
    /// For each tensor, its buffer if it is a weight.
    pub weights: Vec<Option<Buffer>>,
}

impl Loaded {
    pub fn new(
        bundle: &Contents,
        device: &Arc<DeviceCore>,
        options: BundleOptions,
    ) -> Result<Self> {
        let Contents { manifest, tensors, container, .. } = bundle;
        let data = |role| {
            let with_role =
                manifest.tensors.iter().zip(tensors).filter(move |(_, tensor)| tensor.role == role);
            with_role.filter_map(|(declared, _)| declared.data)
        };
        let code =
            manifest.modules.iter().flat_map(|module| module.binaries.iter().chain(&module.source));
        container.verify(code.copied().chain(data(Role::State)))?;
        // Kernels first, since they are what another machine may be unable to load.
        let kernels = kernels(bundle, device)?;
        if !options.trust_weights {
            container.verify(data(Role::Weight))?;
        }
        let placed = place_weights(bundle, data(Role::Weight), device, options)?;
        let weight = |(declared, tensor): (&manifest::Declared, &super::BundleTensor)| {
            let blob = declared.data.filter(|_| tensor.role == Role::Weight)?;
            placed.get(&container.place(blob)).cloned()
        };
        let weights = manifest.tensors.iter().zip(tensors).map(weight).collect();
        Ok(Self { device: device.clone(), kernels, weights })
    }
}

/// A buffer for each distinct one of `blobs`, by its place in the file.
fn place_weights(
    Contents { container, .. }: &Contents,
    blobs: impl Iterator<Item = usize>,
    device: &Arc<DeviceCore>,
    options: BundleOptions,
) -> Result<BTreeMap<(usize, usize), Buffer>> {
    let stored = blobs.map(|blob| Ok((container.place(blob), container.view(blob)?)));
    let mut weights = stored.collect::<Result<BTreeMap<_, _>>>()?;
    if device.runs_host_code() {
        // Checking has just read every page, and one call maps them faster than faults would.
        let options = MapOptions { prefault: !options.trust_weights, ..MapOptions::default() };
        let mapped = Buffer::map(device, &container.data, options)?;
        for (&(offset, size), weight) in &mut weights {
            *weight = mapped.view(offset, size)?;
        }
        return Ok(weights);
    }
    let sizes: Vec<_> = weights.keys().map(|&(_, size)| ("a weight", size)).collect();
    let copies: Vec<_> =
        allocate_aligned(device, &sizes)?.into_iter().zip(weights.values().cloned()).collect();
    crate::load(&copies, |_, _| Ok(()))?;
    Ok(weights.into_keys().zip(copies.into_iter().map(|(copy, _)| copy)).collect())
}

/// The entries of each module that some function launches.
fn entries(manifest: &Manifest) -> Vec<Vec<&str>> {
    let mut entries = vec![Vec::new(); manifest.modules.len()];
    for launch in manifest.functions.iter().flat_map(|function| function.launches()) {
        entries[launch.module].push(&*launch.entry);
    }
    for names in &mut entries {
        names.sort_unstable();
        names.dedup();
    }
    entries
}

/// Fails unless each stored binary can be read, and has the entries that are launched.
pub fn check_binaries(manifest: &Manifest, blobs: &[Buffer]) -> Result<()> {
    let modules: Vec<_> = manifest.modules.iter().zip(entries(manifest)).collect();
    let check = |(module, entries): &(&manifest::Module, Vec<&str>)| {
        module.binaries.iter().try_for_each(|&blob| {
            let mut bytes = vec![0; blobs[blob].size()];
            let binary =
                blobs[blob].read(0, &mut bytes).and_then(|()| Binary::from_bytes(&bytes))?;
            entries.iter().try_for_each(|entry| binary.entry(entry).map(drop))
        })
    };
    manifest::each("module", &modules, check).map(drop)
}

fn kernels(bundle: &Contents, device: &Arc<DeviceCore>) -> Result<Vec<HashMap<String, Kernel>>> {
    let (modules, entries) = (&bundle.manifest.modules, entries(&bundle.manifest));
    let load = |index: usize, binary: &Binary| -> Result<HashMap<_, _>> {
        let kernel = |&entry: &&str| Ok((entry.into(), Kernel::load(device, binary, entry)?));
        entries[index].iter().map(kernel).collect()
    };
    let (mut kernels, mut unsuited) = (vec![HashMap::new(); modules.len()], Vec::new());
    'modules: for (index, module) in modules.iter().enumerate() {
        let mut refusal = error!(Unsupported, "it holds no binary");
        for &blob in &module.binaries {
            let binary = Binary::from_bytes(&bundle.container.bytes(blob)?);
            match binary.and_then(|binary| load(index, &binary)) {
                Err(error) if error.kind() == ErrorKind::Unsupported => refusal = error,
                loaded => {
                    kernels[index] = loaded?;
                    continue 'modules;
                }
            }
        }
        let Some(source) = module.source else {
            return Err(
                refusal.context("it keeps no source, and no stored binary suits this device")
            );
        };
        unsuited.push(Unsuited {
            index,
            options: &module.options,
            source: bundle.container.bytes(source)?,
            refusal,
        });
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
    source: Vec<u8>,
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
    let sources: Vec<_> = modules.iter().map(|module| &module.source[..]).collect();
    device.compile_all(&sources, &options).map_err(|error| {
        error.context(format_args!(
            "no stored binary suits this device ({refusal}), and compiling its source failed"
        ))
    })
}
