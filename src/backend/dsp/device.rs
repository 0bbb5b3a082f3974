//! The DSP as a device, over either transport.

use std::ptr::NonNull;
use std::sync::Arc;

use super::call;
use super::kernel::DspModule;
use super::memory::HostOnlyMemory;
use super::stream::DspStream;
use super::transport::{ALIGNMENT, Transport};
use crate::backend::{
    AllocOptions, Device, DeviceInfo, MAX_SOFTWARE_IMAGE_SIDE, Memory, Module, Stream,
};
use crate::compile::portable::{MAX_LOCAL_BYTES, MAX_LOCAL_SIZE};
use crate::compile::{Binary, Format, Language, Target};
use crate::error::Result;
use crate::threads::workers::LoopOwner;

/// The oldest architecture with 128-byte HVX. Every later DSP runs its code.
const TARGET: &str = "hexagonv65";

pub struct Dsp {
    info: DeviceInfo,
    target: Target,
    transport: Arc<dyn Transport>,
}

impl Dsp {
    pub fn new(transport: Arc<dyn Transport>) -> Result<Self> {
        let mut info = DeviceInfo {
            kind: "DSP",
            architecture: TARGET.into(),
            languages: vec![Language::C, Language::OpenCl],
            alignment: ALIGNMENT as u64,
            compute_units: 1,
            max_arguments: call::MAX_ARGUMENTS as u32,
            max_groups: [u32::MAX; 3],
            max_local_size: MAX_LOCAL_SIZE,
            max_shared_bytes: MAX_LOCAL_BYTES,
            max_image_size: [MAX_SOFTWARE_IMAGE_SIDE; 2],
            image_pitch_alignment: 1,
            host_visible: true,
            ..DeviceInfo::default()
        };
        transport.describe(&mut info);
        Ok(Self { info, target: TARGET.parse()?, transport })
    }
}

impl Device for Dsp {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, size: usize, _options: AllocOptions) -> Result<Box<dyn Memory>> {
        self.transport.clone().allocate(size)
    }

    fn close(&self) {
        self.transport.close();
    }

    fn wrap(&self, start: NonNull<u8>, _size: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(HostOnlyMemory(start.as_ptr().expose_provenance())))
    }

    fn target(&self) -> Result<Target> {
        Ok(self.target.clone())
    }

    fn load(&self, binary: &Binary) -> Result<Box<dyn Module>> {
        // Neither FastRPC nor qemu reports its Hexagon version, so code for any version is
        // accepted.
        if !binary.target().starts_with("hexagon") {
            self.target.check_runs(binary.target())?;
        }
        let library = self.transport.clone().load(binary.code(Format::SharedObject)?)?;
        Ok(Box::new(DspModule {
            library,
            binary: binary.clone(),
            transport: self.transport.clone(),
        }))
    }

    fn stream(&self, _owner: &Arc<LoopOwner>) -> Result<Box<dyn Stream>> {
        Ok(Box::new(DspStream(self.transport.clone())))
    }
}
