//! Buffers whose memory libtgrt did not allocate for them: the application's host memory, a mapping
//! of a file or of another buffer, or a driver's buffer.

use std::ptr::NonNull;
use std::sync::Arc;

use super::buffer::{Backing, BlockRef, Origin, Release};
use super::mapped_file::MappedFile;
use super::{Buffer, DeviceCore};
use crate::backend::{MapOptions, Memory};
use crate::error::{Result, bail};

/// Memory that the application owns, for [`Device::wrap`](super::Device::wrap).
#[non_exhaustive]
pub struct HostMemory {
    /// The address of the first byte.
    pub start: NonNull<u8>,
    /// The size in bytes.
    pub size: usize,
    /// Whether to refuse writes, and kernel parameters that are not pointers to `const`.
    pub read_only: bool,
    /// Called once, on any thread, after the last use. It must not make a libtgrt call that blocks.
    pub release: Option<Box<dyn FnOnce() + Send>>,
}

impl HostMemory {
    /// Describes writable memory with no release function.
    pub fn new(start: NonNull<u8>, size: usize) -> Self {
        Self { start, size, read_only: false, release: None }
    }

    /// A dangling address for memory of size 0, aligned enough for any kernel.
    pub(crate) fn nowhere() -> NonNull<u8> {
        NonNull::<crate::threads::sync::Padded<u8>>::dangling().cast()
    }
}

impl Buffer {
    /// # Safety
    /// As for [`Device::wrap`](super::Device::wrap).
    pub(crate) unsafe fn wrap(device: &Arc<DeviceCore>, memory: HostMemory) -> Result<Self> {
        let HostMemory { start, size, read_only, release } = memory;
        if size > isize::MAX as usize || start.addr().checked_add(size).is_none() {
            bail!(InvalidArgument, "{size} bytes from {start:p} run past the end of memory");
        }
        let backing = Self::wrap_host_memory(device, start, size, read_only)?;
        let origin = Origin::Wrapped { _release: Release(release) };
        Ok(Self {
            block: BlockRef::new(device.clone(), backing, size, origin, read_only),
            offset: 0,
            size,
        })
    }

    fn wrap_host_memory(
        device: &DeviceCore,
        start: NonNull<u8>,
        size: usize,
        read_only: bool,
    ) -> Result<Backing> {
        let wrapped = match read_only {
            true => device.backend.wrap_read_only(start, size),
            false => device.backend.wrap(start, size),
        };
        wrapped.map(Backing::Memory)
    }

    pub(crate) fn map(
        device: &Arc<DeviceCore>,
        source: &Self,
        options: MapOptions,
    ) -> Result<Self> {
        let (size, name) = (source.size, source.block.device.name());
        let map =
            |file| MappedFile::new(file, source.offset, size, !source.is_read_only(), options);
        let file = source.memory()?.file().map(map).transpose()?.map(Box::new);
        let Some(start) = file.as_ref().map_or(source.host_pointer(), |file| file.host()) else {
            bail!(
                Unsupported,
                "this buffer of {name} cannot be mapped, because the host cannot address it; copy it, or allocate it with TG_MEM_HOST"
            );
        };
        if file.is_none() && (options.prefault || options.lock) {
            bail!(InvalidArgument, "TG_MAP_PREFAULT and TG_MAP_LOCK apply to DISK, not to {name}");
        }
        let backing = Self::wrap_host_memory(device, start, size, source.block.read_only)?;
        let origin = Origin::Mapped { source: source.mapped_source(), file };
        let block = BlockRef::new(device.clone(), backing, size, origin, source.block.read_only);
        Ok(Self { block, offset: 0, size })
    }

    /// If this buffer only maps another, returns the same bytes in that other buffer. A mapping of
    /// a mapping refers to the original in this way, because a long chain of mappings would be
    /// dropped recursively and overflow the stack.
    fn mapped_source(&self) -> Self {
        match &self.block.origin {
            Origin::Mapped { source, file: None }
                if self.block.host.is_some() && self.block.host == source.host_pointer() =>
            {
                Self { offset: source.offset + self.offset, size: self.size, ..source.clone() }
            }
            _ => self.clone(),
        }
    }

    /// # Safety
    /// As for [`Device::adopt_buffer`](super::Device::adopt_buffer).
    pub(crate) unsafe fn adopt(
        device: &Arc<DeviceCore>,
        native: u64,
        size: usize,
        read_only: bool,
        release: Option<Box<dyn FnOnce() + Send>>,
    ) -> Result<Self> {
        // SAFETY: the caller promises a live buffer.
        let memory = unsafe { device.backend.adopt_memory(native, size, read_only) }?;
        let origin = Origin::Wrapped { _release: Release(release) };
        let block = BlockRef::new(device.clone(), Backing::Memory(memory), size, origin, read_only);
        Ok(Self { block, offset: 0, size })
    }
}
