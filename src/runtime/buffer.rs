//! Buffers: how they are allocated, wrapped, mapped and viewed. A buffer is a range of a block.

use std::fmt;
use std::ptr::NonNull;
use std::sync::Arc;

use super::DeviceCore;
use super::block::{Backing, BlockRef, Origin, Release};
use super::mapped_file::MappedFile;
use super::pool::{Class, Pool};
use super::transfer;
use crate::backend::{AllocOptions, MapOptions, Memory, Pattern, Side};
use crate::error::{Error, Result, bail, error};
use crate::os::storage::Identity;

/// A range of bytes on a device. Clones and views share the bytes.
#[derive(Clone)]
pub struct Buffer {
    pub(super) block: BlockRef,
    pub(super) offset: usize,
    pub(super) size: usize,
}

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
    /// Takes a buffer from the pool, if a block of the right size class is cached.
    #[inline(always)]
    pub(crate) fn reuse(pool: &Pool, size: usize, host: bool) -> Option<Self> {
        if size > Class::MAX_SIZE {
            return None;
        }
        Some(Self { block: pool.take(Class::of(size, host))?, offset: 0, size })
    }

    pub(crate) fn allocate(
        device: &Arc<DeviceCore>,
        size: usize,
        options: AllocOptions,
    ) -> Result<Self> {
        if !(options.unpooled || options.write_file)
            && let Some(buffer) = Self::reuse(&device.pool, size, options.host)
        {
            if options.zero {
                // SAFETY: nothing else refers to a block that has just left the pool.
                unsafe {
                    transfer::fill(device.queue.loop_owner(), buffer.side()?, size, &Pattern::ZERO)
                }?;
            }
            return Ok(buffer);
        }
        let (backend, max_size) = (&device.backend, device.backend.info().max_buffer_size);
        let failure_prefix = || format!("cannot allocate {size} bytes on {}", device.name());
        if device.capabilities.has_own_memory && options.write_file {
            bail!(InvalidArgument, "{}: TG_MEM_WRITE_FILE applies only to DISK", failure_prefix());
        }
        if device.capabilities.has_own_memory && size as u64 > max_size.min(Class::MAX_SIZE as u64)
        {
            bail!(OutOfMemory, "{}: its largest buffer is {max_size} bytes", failure_prefix());
        }
        let class = (device.capabilities.has_own_memory && !options.unpooled)
            .then(|| Class::of(size, options.host));
        // Allocate the exact size if the size class is too large ever to be cached.
        let class = class.filter(|class| {
            class.capacity() as u64 <= max_size.min(device.pool.stats().limit_bytes)
        });
        let capacity = class.map_or(size, Class::capacity);
        let memory = device.allocate_with_retry(|| backend.allocate(capacity, options));
        let memory = Backing::Memory(memory.map_err(|error| error.context(failure_prefix()))?);
        let origin = if device.capabilities.has_own_memory {
            device.pool.count_allocation(capacity);
            class.map_or(Origin::Unpooled, Origin::Pooled)
        } else {
            Origin::Other
        };
        Ok(Self { block: BlockRef::new(device, memory, capacity, origin, false), offset: 0, size })
    }

    /// # Safety
    /// As for [`Device::wrap`](super::Device::wrap).
    pub(crate) unsafe fn wrap(device: &Arc<DeviceCore>, memory: HostMemory) -> Result<Self> {
        let HostMemory { start, size, read_only, release } = memory;
        if size > isize::MAX as usize || start.addr().checked_add(size).is_none() {
            bail!(InvalidArgument, "{size} bytes from {start:p} run past the end of memory");
        }
        let backing = Self::wrap_host_memory(device, start, size, read_only)?;
        let origin = Origin::Wrapped { _release: Release(release) };
        Ok(Self { block: BlockRef::new(device, backing, size, origin, read_only), offset: 0, size })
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
        let block = BlockRef::new(device, backing, size, origin, source.block.read_only);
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
        let block = BlockRef::new(device, Backing::Memory(memory), size, origin, read_only);
        Ok(Self { block, offset: 0, size })
    }

    /// Returns the size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Returns a buffer that shares `size` of these bytes, starting at `offset`.
    pub fn view(&self, offset: usize, size: usize) -> Result<Self> {
        match offset.checked_add(size) {
            Some(end) if end <= self.size => {
                Ok(Self { block: self.block.clone(), offset: self.offset + offset, size })
            }
            _ => bail!(
                InvalidArgument,
                "{size} bytes at offset {offset} do not fit in a buffer of {} bytes",
                self.size
            ),
        }
    }

    /// A view of the same bytes that refuses writes, for memory that the library may still write.
    pub(crate) fn read_only_view(&self) -> Self {
        let source = Self { block: self.block.clone(), offset: 0, size: self.offset + self.size };
        let backing = Backing::Alias(source.clone());
        let origin = Origin::Mapped { source, file: None };
        let block = BlockRef::new(&self.block.device, backing, self.size, origin, true);
        Self { block, offset: self.offset, size: self.size }
    }

    /// Returns the host's address of the bytes, if the host can address them. Sync before touching
    /// bytes that queued work uses.
    pub fn host_pointer(&self) -> Option<NonNull<u8>> {
        // SAFETY: the offset is within the block.
        self.block.host.map(|start| unsafe { start.add(self.offset) })
    }

    /// Returns the address that the device's kernels use, if the device's buffers have addresses.
    pub fn device_address(&self) -> Option<u64> {
        Some(self.memory().ok()?.address()? + self.offset as u64)
    }

    /// Returns the system's or driver's handle for the memory, and this buffer's offset in that
    /// memory. For `DISK` the handle is the file descriptor. It is 0 if there is none.
    pub fn native(&self) -> (u64, usize) {
        (self.memory().map_or(0, Memory::native), self.offset)
    }

    /// Whether writes to the buffer are refused.
    pub fn is_read_only(&self) -> bool {
        self.check_writable().is_err()
    }

    /// Copies `bytes` to `offset`, after the work on the device's default queue.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the slice is readable.
        unsafe { self.write_from(offset, bytes.as_ptr(), bytes.len()) }
    }

    /// Fills `bytes` from `offset`, after the work on the device's default queue.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the slice is writable.
        unsafe { self.read_to(offset, bytes.as_mut_ptr(), bytes.len()) }
    }

    /// # Safety
    /// `source` is readable for `size` bytes.
    pub(crate) unsafe fn write_from(
        &self,
        offset: usize,
        source: *const u8,
        size: usize,
    ) -> Result<()> {
        let range = self.view(offset, size)?;
        range.check_writable().and(range.check_whole_elements())?;
        // SAFETY: the view is `size` bytes, and the caller promises that the source is readable.
        unsafe { self.queue().copy_now(range.side()?, Side::Host(source.cast_mut()), size) }
    }

    /// # Safety
    /// `destination` is writable for `size` bytes.
    pub(crate) unsafe fn read_to(
        &self,
        offset: usize,
        destination: *mut u8,
        size: usize,
    ) -> Result<()> {
        let range = self.view(offset, size)?;
        range.check_whole_elements()?;
        // SAFETY: the view is `size` bytes, and the caller promises a writable destination.
        unsafe { self.queue().copy_now(Side::Host(destination), range.side()?, size) }
    }

    /// Reads at once, ignoring the queue, so that several threads can read one file in parallel.
    pub(crate) fn read_unordered(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let range = self.view(offset, bytes.len())?;
        // SAFETY: the view is inside the memory, and as long as the slice.
        unsafe { range.memory()?.read(range.offset, bytes.as_mut_ptr(), bytes.len()) }
    }

    /// Writes at once, ignoring the queue, so that several threads can fill one buffer in parallel.
    ///
    /// # Safety
    /// Nothing else uses these bytes of the buffer meanwhile.
    pub(crate) unsafe fn write_unordered(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let range = self.view(offset, bytes.len())?;
        // SAFETY: the view is inside the memory, and as long as the slice.
        unsafe { range.memory()?.write(range.offset, bytes.as_ptr(), bytes.len()) }
    }

    /// The default queue of the buffer's device.
    pub(crate) fn queue(&self) -> &super::Queue {
        &self.block.device.queue
    }

    /// Returns the backend's memory. Fails for the placeholder of a graph's buffer parameter.
    pub(super) fn memory(&self) -> Result<&dyn Memory> {
        match &self.block.backing {
            Backing::Alias(source) => source.memory(),
            Backing::Memory(memory) => Ok(&**memory),
            Backing::Parameter { index, .. } => Err(misplaced_parameter(*index)),
        }
    }

    /// If the buffer is a range or a mapping of a file, returns the file's identity and the offset
    /// in it.
    pub(super) fn place_in_file(&self) -> Option<(Identity, usize)> {
        let (file, start) = match &self.block.origin {
            Origin::Mapped { source, .. } => source.place_in_file()?,
            _ => (self.memory().ok()?.file()?.identity, 0),
        };
        Some((file, start + self.offset))
    }

    /// The buffer as one end of a transfer. A mapped file is not given as host memory, because
    /// touching it could raise `SIGBUS`.
    pub(super) fn side(&self) -> Result<Side<'_>> {
        match (self.host_pointer(), &self.block.origin) {
            (None, _) => match self.dense_storage() {
                Some(storage) => Ok(storage.side()?.skip(self.offset)),
                None => Ok(Side::Device(self.memory()?, self.offset)),
            },
            (_, Origin::Mapped { file: Some(file), .. }) => Ok(Side::Device(&**file, self.offset)),
            (_, Origin::Mapped { source, .. }) if source.place_in_file().is_some() => {
                Ok(source.side()?.skip(self.offset))
            }
            (Some(start), _) => Ok(Side::Host(start.as_ptr())),
        }
    }

    /// Checks that a range of an image covers whole pixels.
    pub(super) fn check_whole_elements(&self) -> Result<()> {
        let element = self.memory().ok().and_then(Memory::image).map_or(1, |it| it.pixel_size);
        if !(self.offset | self.size).is_multiple_of(element) {
            bail!(
                InvalidArgument,
                "{} bytes at offset {} of an image are not whole pixels of {element} bytes",
                self.size,
                self.offset
            );
        }
        Ok(())
    }

    /// Fails if the buffer is read-only. The placeholder of a graph's buffer parameter passes,
    /// since each replay checks the real buffer.
    pub(super) fn check_writable(&self) -> Result<()> {
        if self.block.read_only {
            bail!(InvalidArgument, "the buffer is read-only");
        }
        self.memory().map_or(Ok(()), Memory::check_writable)
    }
}

#[cold]
pub(super) fn misplaced_parameter(index: u32) -> Error {
    error!(
        InvalidArgument,
        "the buffer stands for parameter {index} of a graph, and can be used only on the recorder that made it"
    )
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes on {})", self.size, self.block.device.name())
    }
}
