//! All that CUDA and HIP share, which is nearly everything. `cuda` and `hip` supply a
//! [`Vendor`] each.
//!
//! Devices run on their primary contexts, as PyTorch's do, so memory and streams can be shared
//! with the host. Each call makes that context current and puts the host's back afterwards.

pub mod api;
mod graph;
#[cfg(test)]
pub mod header_check;
mod kernel;
mod memory;
mod opencl;
mod pinned;
mod staging;
mod stream;

use std::collections::HashMap;
use std::ffi::{OsStr, c_int};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use once_cell::race::OnceBox;

use super::{AllocOptions, Device, DeviceInfo, Memory, Module, Stream};
use crate::compile::{self, Binary, CompileOptions, Language, Target};
use crate::error::{Result, bail, error};
use crate::os::fork;
use crate::os::library::Library;
use crate::sync::locked;
use api::{Api, Current, GraphApi, Vendor, call, shared};

/// The most bytes of parameters that every GPU takes.
const MAX_PARAMETER_BYTES: usize = 4096;

/// A vendor's library, loaded and started.
pub struct Driver {
    vendor: Box<dyn Vendor>,
    api: Api,
    graphs: Option<GraphApi>,
    devices: usize,
    pinned: pinned::Registry,
    /// For each pair of devices that has been asked about: whether the first reaches the second.
    peers: Mutex<HashMap<(c_int, c_int), bool>>,
    generation: u32,
}

/// Loads a vendor's library for good.
type Find = fn() -> Result<(Library, Box<dyn Vendor>)>;

/// A driver that is loaded on first use. A failure is not remembered.
pub struct LazyDriver {
    loaded: OnceBox<Driver>,
    /// [`api::CUDA`] or [`api::HIP`].
    column: usize,
    find: Find,
}

impl LazyDriver {
    pub const fn new(column: usize, find: Find) -> Self {
        Self { loaded: OnceBox::new(), column, find }
    }

    fn get(&'static self) -> Result<&'static Driver> {
        let driver = self.loaded.get_or_try_init(|| self.start().map(Box::new))?;
        if driver.generation != fork::generation() {
            bail!(
                Unavailable,
                "the driver was in use before this process was forked, and does not survive that"
            );
        }
        Ok(driver)
    }

    fn start(&self) -> Result<Driver> {
        let ((library, vendor), mut count) = ((self.find)()?, 0);
        // SAFETY: it is this vendor's library, which stays loaded, and `count` is writable.
        let (api, graphs, started) = unsafe {
            let api = Api::find(&library, self.column)?;
            let started = call!(&*vendor, api.init, 0)
                .and_then(|()| call!(&*vendor, api.device_count, &mut count));
            (api, GraphApi::find(&library, self.column).ok(), started)
        };
        if let Some(cause) =
            started.err().or_else(|| (count <= 0).then(|| error!(Unavailable, "it counts none")))
        {
            bail!(
                Unavailable,
                "the driver finds no usable GPU: {cause}; check that one is installed, and that this process may use it"
            );
        }
        let (pinned, peers) = Default::default();
        Ok(Driver {
            vendor,
            api,
            graphs,
            devices: count as usize,
            pinned,
            peers,
            generation: fork::generation(),
        })
    }

    pub fn list(&'static self) -> Vec<String> {
        let names = |driver: &Driver| {
            (0..driver.devices)
                .map(|number| super::numbered(driver.vendor.kind().0, number))
                .collect()
        };
        self.get().map(names).unwrap_or_default()
    }

    pub fn open(&'static self, suffix: Option<&OsStr>) -> Result<Box<dyn Device>> {
        let (number, driver) = (super::device_number(suffix)?, self.get()?);
        if number >= driver.devices {
            bail!(Unavailable, "there are only {} such devices, numbered from 0", driver.devices);
        }
        let context = Arc::new(Context::open(driver, number)?);
        Ok(Box::new(Gpu(Arc::new(Shared { staging: staging::Staging::new(&context), context }))))
    }
}

/// A reference to a device's primary context, and what is known of the device.
struct Context {
    driver: &'static Driver,
    device: c_int,
    current: Current,
    max_local: [u32; 3],
    info: DeviceInfo,
}

/// While this lives, a context is current on the thread.
struct Entered<'a> {
    vendor: &'a dyn Vendor,
    /// The host's own, if that was another.
    before: Option<Current>,
}

impl Drop for Entered<'_> {
    #[inline]
    fn drop(&mut self) {
        let _ = self.before.map(|before| self.vendor.make_current(before));
    }
}

/// Makes a call of the common table with a context current. The caller answers for its arguments.
macro_rules! call_in {
    ($context:expr, $function:ident $(, $argument:expr)* $(,)?) => {
        $context.enter().and_then(|entered| {
            $crate::backend::gpu::api::call!(entered.vendor, $context.driver.api.$function $(, $argument)*)
        })
    };
}
use call_in;

impl Context {
    fn open(driver: &'static Driver, number: usize) -> Result<Self> {
        let (vendor, (kind, languages)) = (&*driver.vendor, driver.vendor.kind());
        let properties = vendor.properties(number as c_int)?;
        let (device, mut name, mut memory_size) = (properties.device, [0_u8; 256], 0);
        // SAFETY: the name has the room that is stated, and the size is writable.
        unsafe {
            call!(
                vendor,
                driver.api.device_name,
                name.as_mut_ptr().cast(),
                name.len() as c_int,
                device
            )?;
            call!(vendor, driver.api.total_memory, &mut memory_size, device)?;
        }
        let (description, current) = (api::text(&name), vendor.retain(device)?);
        let info = DeviceInfo {
            name: super::numbered(kind, number).into(),
            kind,
            simulated: description.contains("(simulated)"),
            description,
            architecture: properties.architecture,
            languages: languages.into(),
            memory_size: memory_size as u64,
            max_buffer_size: memory_size as u64,
            alignment: 256,
            compute_units: properties.compute_units,
            max_arguments: (opencl::MAX_ARGUMENT_BYTES / 8) as u32,
            max_groups: properties.max_groups,
            max_local_size: properties.max_local_size,
            max_shared_bytes: properties.max_shared_bytes,
            gpu: true,
            native_device: device as u64,
            native_context: current as u64,
            ..DeviceInfo::default()
        };
        Ok(Self { driver, device, current, max_local: properties.max_local, info })
    }

    #[inline]
    fn enter(&self) -> Result<Entered<'_>> {
        let vendor = &*self.driver.vendor;
        let before = Some(vendor.current()?).filter(|&before| before != self.current);
        if before.is_some() {
            vendor.make_current(self.current)?;
        }
        Ok(Entered { vendor, before })
    }

    fn is_same_device(&self, other: &Self) -> bool {
        std::ptr::eq(self.driver, other.driver) && self.device == other.device
    }

    /// Whether this device can use `other`'s memory, turning that on if it can be.
    fn reaches(&self, other: &Self) -> bool {
        if !std::ptr::eq(self.driver, other.driver) || self.device == other.device {
            return self.is_same_device(other);
        }
        let enable = || {
            let mut possible = 0;
            // SAFETY: `possible` is writable.
            let asked = unsafe {
                call_in!(self, can_access_peer, &mut possible, self.device, other.device)
            };
            let enabled = |entered: Entered<'_>| {
                matches!(
                    entered.vendor.enable_peer(other.current),
                    0 | shared::PEER_ACCESS_ALREADY_ENABLED
                )
            };
            asked.is_ok() && possible != 0 && self.enter().is_ok_and(enabled)
        };
        *locked(&self.driver.peers).entry((self.device, other.device)).or_insert_with(enable)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // This may be the end of the context, and of its access to its peers.
        locked(&self.driver.peers)
            .retain(|&(from, to), _| from != self.device && to != self.device);
        self.driver.vendor.release(self.device);
    }
}

/// What a device's memory needs.
struct Shared {
    staging: staging::Staging,
    context: Arc<Context>,
}

struct Gpu(Arc<Shared>);

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.0.context.info
    }

    fn update(&self, _info: &mut DeviceInfo) -> Result<()> {
        Ok(())
    }

    fn pools(&self) -> bool {
        true
    }

    /// Freeing stalls a GPU, so more is kept than on a CPU.
    fn pool_limit(&self) -> u64 {
        self.info().memory_size / 4
    }

    fn allocate(&self, size: usize, options: AllocOptions) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::GpuMemory::allocate(&self.0, size, options)?))
    }

    fn wrap(&self, start: NonNull<u8>, size: usize) -> Result<Box<dyn Memory>> {
        let pinned = pinned::Pinned::register(&self.0.context, start, size)?;
        Ok(Box::new(memory::GpuMemory::over_host(&self.0, pinned)))
    }

    fn compile(&self, source: &[u8], options: &CompileOptions) -> Result<Binary> {
        let language = options.language;
        if language != Language::Native && !self.info().languages.contains(&language) {
            bail!(
                Unsupported,
                "{language} cannot be compiled for {}; use {}",
                self.info().kind,
                self.info().languages[0]
            );
        }
        compile::compile(&self.info().architecture.parse::<Target>()?, source, options)
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        Ok(Box::new(kernel::GpuModule::load(&self.0.context, binary)?))
    }

    fn stream(&self, _tag: u64) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::GpuStream::create(&self.0.context)?))
    }

    unsafe fn adopt_stream(&self, native: u64) -> Result<Box<dyn Stream>> {
        // SAFETY: the caller promises a live stream.
        Ok(Box::new(unsafe { stream::GpuStream::adopt(&self.0.context, native) }?))
    }

    unsafe fn adopt_memory(&self, native: u64) -> Result<(Box<dyn Memory>, usize)> {
        let (memory, size) = memory::GpuMemory::adopt(&self.0, native)?;
        Ok((Box::new(memory), size))
    }
}
